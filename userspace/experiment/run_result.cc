#include "experiment/run_result.h"

#include <fcntl.h>

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"

namespace tracer {
namespace {

constexpr const char* kResultFdVariable = "TRACER_RESULT_FD";
constexpr size_t kMostWarningsOfRun = 100;

}  // namespace

absl::StatusOr<UniqueFd> AskForRunResult(ChildOptions& child) {
  ASSIGN_OR_RETURN(UniqueFd file, MakeMemoryFile());
  child.inherited = file.get();
  child.environment.push_back(absl::StrCat(kResultFdVariable, "=", file.get()));
  return file;
}

absl::StatusOr<RunResult> ReadRunResult(const UniqueFd& file) {
  ASSIGN_OR_RETURN(const std::string lines, ReadFile(PathOfDescriptor(file.get())));
  RunResult result;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const absl::StatusOr<Json> entry = ParseJson(line, "a run's result");
    if (!entry.ok()) continue;  // A child that is killed may leave half a line.
    JsonReader reader(*entry);
    if (std::string error = reader.Text("error"); !error.empty()) {
      result.error = std::move(error);
    } else if (result.warnings.size() < kMostWarningsOfRun) {
      result.warnings.push_back(reader.Text("warning"));
    }
  }
  return result;
}

RunResultWriter RunResultWriter::TakeFromEnvironment() {
  RunResultWriter writer;
  // Only a descriptor that is open already is taken, so it is none that our privileges opened.
  if (int fd = -1;
      absl::SimpleAtoi(absl::NullSafeStringView(std::getenv(kResultFdVariable)), &fd) &&
      fcntl(fd, F_SETFD, FD_CLOEXEC) == 0) {
    writer.file_ = UniqueFd(fd);
  }
  unsetenv(kResultFdVariable);
  return writer;
}

bool RunResultWriter::Add(const char* kind, absl::string_view text) const {
  // JSON cannot contain bytes that are not UTF-8, and Printable spells them out.
  return file_.valid() && WriteAll(file_.get(), JsonLine({{kind, Printable(text)}}) + "\n").ok();
}

}  // namespace tracer
