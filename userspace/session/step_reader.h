// Reading one step's table, for one set of values of the variables.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "experiment/variables.h"
#include "session/document.h"
#include "session/loader.h"

namespace tracer {

// Values of matrix axes.
using Binding = std::vector<std::pair<std::string, std::string>>;

struct StepKind {
  const char* key;
  Step::Action action;
  const char* command = "";  // Of `tracer`, whose options are its further keys.
  bool reads_trace = false;  // Its value names a recording step, or a file.
  bool records = false;
};

// By the key that says what it does.
absl::StatusOr<const StepKind*> KindOf(const Node& step);

// Without their dashes.
std::vector<std::string> KeysOf(const std::vector<Option>& options);

// The traces that a step's value stands for.
struct TraceSource {
  std::string path;  // A file, or a folder of them.
  std::vector<std::string> files;
};

// Variables and matrices multiply text, so a small file could ask for any amount of it.
class TextBudget {
 public:
  absl::Status Spend(const Node& node, size_t bytes);

 private:
  size_t spent_bytes_ = 0;
};

struct StepContext {
  const Node& document;
  TextBudget& budget;
  const OptionsOfCommand& options_of;
  std::string name;
  std::string output_stem;  // Its own path in the output folder, with no extension.
  Variables variables;
  std::function<absl::StatusOr<TraceSource>(const Node& reference, const std::string& text)>
      find_traces;
};

absl::StatusOr<std::string> TextOf(const Node& node, const Variables& variables,
                                   TextBudget& budget);

absl::StatusOr<Step> ReadStep(const Node& table, const StepKind& kind, const StepContext& context);

// Checks [record], which no step may happen to use.
absl::Status CheckRecordingDefaults(const Node& document, const OptionsOfCommand& options_of);

}  // namespace tracer
