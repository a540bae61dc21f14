#include "experiment/recorder.h"

#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/exit_codes.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "target/output_file.h"
#include "tracefile/reader.h"

namespace tracer {

std::vector<std::string> TracerCommand(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "/proc/self/exe");
  return arguments;
}

std::vector<std::string> ShellCommand(const std::string& script) {
  return {"/bin/sh", "-c", script};
}

absl::StatusOr<std::unique_ptr<ScratchFolder>> ScratchFolder::Create() {
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "tracer-XXXXXX";
  RETURN_IF_ERROR(RunAs(SudoUser(), [&path] {
    if (mkdtemp(path.data()) != nullptr) return absl::OkStatus();
    return WithRemedy(ErrnoError("cannot make ", path), "set TMPDIR to a folder of yours");
  }));
  return std::make_unique<ScratchFolder>(std::filesystem::absolute(path, ignored));
}

ScratchFolder::~ScratchFolder() {
  RunAs(SudoUser(), [this] {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    return absl::OkStatus();
  }).IgnoreError();
}

absl::Status PrepareFolderOfRuns(const std::string& folder) {
  RETURN_IF_ERROR(CreateFolder(folder, SudoUser()));
  return RunAs(SudoUser(), [&folder] {
    for (size_t index = 0; unlink(PathOfRun(folder, index).c_str()) == 0;) ++index;
    return absl::OkStatus();
  });
}

std::string PathOfRun(const std::string& folder, size_t index) {
  return absl::StrFormat("%s/run-%03d.trace", folder, index + 1);
}

absl::StatusOr<Recorder> Recorder::Create(Options options) {
  Recorder recorder(std::move(options));
  ASSIGN_OR_RETURN(recorder.supervisor_, Supervisor::Create());
  ASSIGN_OR_RETURN(recorder.scratch_, ScratchFolder::Create());
  return recorder;
}

std::string Recorder::ScratchPath(absl::string_view name) const {
  return absl::StrCat(scratch_->path(), "/", name);
}

absl::StatusOr<Profile> Recorder::Record(const std::vector<std::string>& command,
                                         const std::vector<std::string>& more_options,
                                         std::string path, std::optional<uint64_t> limit_ns) {
  if (path.empty()) path = ScratchPath("run.trace");
  std::vector<std::string> words = {"record", "--quiet", "--output=" + path};
  for (const auto& part : {options_.recording, more_options, {"--"}, command}) {
    words.insert(words.end(), part.begin(), part.end());
  }
  ASSIGN_OR_RETURN(const UniqueFd errors, MakeMemoryFile());
  ASSIGN_OR_RETURN(const int exit_code,
                   supervisor_->Run({.command = TracerCommand(words), .errors = errors.get()},
                                    Deadline(limit_ns ? limit_ns : options_.timeout_ns)));
  ASSIGN_OR_RETURN(const std::string written, ReadFile(PathOfDescriptor(errors.get())));
  absl::string_view last_words;
  absl::string_view our_error;
  for (absl::string_view line : absl::StrSplit(written, '\n', absl::SkipWhitespace())) {
    if (absl::ConsumePrefix(&line, "tracer: warning: ")) {
      if (exit_code == 0 && warned_.emplace(line).second) options_.warning(line);
    } else {
      (absl::ConsumePrefix(&line, "tracer: ") ? our_error : last_words) = line;
    }
  }
  if (exit_code == 0) return ReadWholeProfile(path);
  constexpr int kLongestQuote = 200;
  const std::string quote =
      last_words.empty() ? ""
                         : absl::StrCat(" (", Elide(Printable(last_words), kLongestQuote), ")");
  // A command that could not start leaves nothing to trace, and has said why.
  if (!our_error.empty()) {
    return absl::FailedPreconditionError(
        quote.empty() ? std::string(our_error) : absl::StrCat("it failed", quote, ": ", our_error));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("it ended with status ", exit_code, quote,
                   "; if that is as it should be, run it as: sh -c 'COMMAND || true'"));
}

}  // namespace tracer
