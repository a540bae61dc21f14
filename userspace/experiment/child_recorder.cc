#include "experiment/child_recorder.h"

#include "absl/strings/str_format.h"
#include "base/exit_codes.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "experiment/run_result.h"
#include "options/recording_table.h"
#include "os/user_files.h"
#include "tracefile/reader.h"

namespace tracer {

ChildOptions TracerChild(const std::vector<std::string>& arguments) {
  ChildOptions child{.command = {"/proc/self/exe"}, .user = std::nullopt};
  child.environment.push_back(absl::StrCat(kHasSudoUser, SudoUser() ? "=1" : "=0"));
  bool options_ended = false;
  for (const std::string& argument : arguments) {
    options_ended |= argument == "--";
    const size_t name_end = argument.find('=');
    const size_t variable_end = argument.find('=', name_end + 1);
    if (!options_ended && RecordingOptionHas(argument, kSecret) &&
        variable_end != std::string::npos) {
      child.environment.push_back(absl::StrCat(kHandedOver, argument.substr(name_end + 1)));
      child.command.push_back(argument.substr(0, variable_end));
    } else {
      child.command.push_back(argument);
    }
  }
  return child;
}

std::vector<std::string> ShellCommand(const std::string& script) {
  return {"/bin/sh", "-c", script};
}

absl::Status PrepareFolderOfRuns(const std::string& folder) {
  RETURN_IF_ERROR(UserFiles().CreateFolder(folder));
  return UserFiles().Access([&folder] {
    for (size_t index = 0; unlink(PathOfRun(folder, index).c_str()) == 0;) ++index;
    return absl::OkStatus();
  });
}

std::string PathOfRun(const std::string& folder, size_t index) {
  return absl::StrFormat("%s/run-%03d.trace", folder, index + 1);
}

absl::StatusOr<ChildRecorder> ChildRecorder::Create(Options options) {
  ChildRecorder recorder(std::move(options));
  ASSIGN_OR_RETURN(recorder.supervisor_, Supervisor::Create());
  // After the supervisor, whose signals no thread may take.
  ASSIGN_OR_RETURN(recorder.last_words_, LastWords::Start());
  ASSIGN_OR_RETURN(recorder.scratch_, ScratchFolder::Create());
  return recorder;
}

std::string ChildRecorder::ScratchPath(absl::string_view name) const {
  return absl::StrCat(scratch_->path(), "/", name);
}

absl::StatusOr<Profile> ChildRecorder::Record(const std::vector<std::string>& command,
                                              const std::vector<std::string>& more_options,
                                              std::string path, std::optional<uint64_t> limit_ns) {
  if (path.empty()) path = ScratchPath("run.trace");
  std::vector<std::string> words = {"record", "--quiet", "--output=" + path};
  for (const auto& part : {options_.recording, more_options, {"--"}, command}) {
    words.insert(words.end(), part.begin(), part.end());
  }
  ChildOptions tracer = TracerChild(words);
  tracer.errors = last_words_->fd();
  ASSIGN_OR_RETURN(const UniqueFd result_file, AskForRunResult(tracer));
  const absl::StatusOr<int> ended =
      supervisor_->Run(tracer, Deadline(limit_ns ? limit_ns : options_.timeout_ns));
  const std::string last_words = last_words_->Take();
  ASSIGN_OR_RETURN(const int exit_code, ended);
  ASSIGN_OR_RETURN(const RunResult result, ReadRunResult(result_file));
  for (const std::string& warning : result.warnings) {
    if (exit_code == 0 && warned_.insert(warning).second) options_.warning(warning);
  }
  if (exit_code == 0) return ReadWholeProfile(path);
  constexpr int kLongestQuote = 200;
  const std::string quote =
      last_words.empty() ? ""
                         : absl::StrCat(" (", Elide(Printable(last_words), kLongestQuote), ")");
  // A command that could not start leaves nothing to trace, and has said why.
  if (!result.error.empty()) {
    return absl::FailedPreconditionError(
        quote.empty() ? result.error : absl::StrCat("it failed", quote, ": ", result.error));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("it ended with status ", exit_code, quote,
                   "; if that is as it should be, run it as: sh -c 'COMMAND || true'"));
}

}  // namespace tracer
