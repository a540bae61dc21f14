// What a recording is asked to do, and how it speaks to the user.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "governor/governor.h"
#include "governor/sample_rate.h"
#include "os/exec.h"
#include "probes/programs.h"
#include "record/process_armer.h"
#include "record/scope.h"
#include "record/trace_output.h"

namespace tracer {

struct RecordOptions {
  ScopeOptions scope;
  ArmingOptions arming;
  ProgramOptions programs;  // Its kind of link is the best that may be used.
  OutputOptions output;
  std::optional<uint64_t> duration_ns;
  std::string ready_file;
  Budget budget;
  bool exact = false;       // There is no budget.
  bool counts_all = false;  // No function loses its patches.
  bool sample_rate_is_given = false;
  bool strict = false;
  bool as_root = false;
  std::vector<std::string> environment;    // "NAME=value", for the command.
  uint64_t update_every_ns = 800'000'000;  // So that a killed recording loses under a second.
  Streams command_streams = kInheritedStreams;
  std::vector<std::string> as_given;  // Stored in the trace.
};

// What a recording has to tell the user as it goes.
struct Messages {
  std::function<void(absl::string_view)> warning;
  std::function<void(absl::string_view)> progress;
  // These may be left out. `attend` is called often, and at once if there is input on `input_fd`.
  // It returns whether to go on; if not, that is as good as Ctrl-C.
  IntervalObserver interval;
  std::function<bool()> attend;
  int input_fd = -1;
};

// Why a command would get kernel probes alone with these options, if it would.
std::optional<std::string> WhyOptionsRuleOutPatches(const RecordOptions& options);

// Stubs know neither how deep a call is, nor in which process.
inline bool MayBeSparse(const ProgramOptions& programs) {
  return programs.patches && programs.max_depth == 0 && programs.follows_forks;
}

// Needs no privileges.
absl::Status CheckOptionsAgree(const RecordOptions& options);

// Fills in what follows from the scope and from this kernel, and warns of options that do nothing.
// A recording never changes the result.
absl::StatusOr<RecordOptions> SettleOptions(RecordOptions options, const Scope& scope,
                                            const Messages& messages);

// Lowers the default rate of clock samples if the target cannot afford it, and then returns a note.
std::optional<std::string> FitSampleRate(RecordOptions& options, const TimerCosts& costs,
                                         const SwitchingLoad& load);

}  // namespace tracer
