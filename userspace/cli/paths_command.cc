#include <filesystem>

#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/untrusted_paths.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "cli/trace_arguments.h"
#include "os/user_files.h"
#include "report/notes.h"
#include "report/paths_report.h"
#include "report/rows.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

// The program names the file, so it is read with no more than the user's rights.
std::string ReadSource(const std::filesystem::path& path, const std::vector<std::string>& folders) {
  std::vector<std::filesystem::path> candidates;
  for (const std::string& folder : folders) {
    for (auto first = path.begin(); first != path.end(); ++first) {
      std::filesystem::path candidate = folder;
      for (auto part = first; part != path.end(); ++part) candidate /= part->relative_path();
      candidates.push_back(candidate);
    }
  }
  candidates.push_back(path);
  std::string content;
  UserFiles().TryAccess([&] {
    for (const std::filesystem::path& candidate : candidates) {
      const absl::StatusOr<UniqueFd> file = OpenRegularFile(Locate(candidate), "");
      if (!file.ok()) continue;
      content = ReadToEnd(file->get(), kMostTextBytes).value_or("");
      break;
    }
  });
  return content;
}

class PathsCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "paths",
            .usage =
                "sudo tracer paths [OPTIONS] -f GLOB [--] COMMAND [ARGUMENTS]\n"
                "       tracer paths [OPTIONS] --trace TRACE",
            .summary = "Count the lines, blocks and paths that run within some functions.",
            .takes_command = true};
  }

  std::vector<Option> Options() override {
    std::vector<Option> recording =
        WithHelp(repeated_.Options(), "--function", "Count within these functions; required");
    // Paths need every call, from its start to its end.
    std::erase_if(recording, [](const Option& option) { return option.Has(kPassesOverCalls); });
    return Joined(
        {{{"--view", "VIEW", "source (the default, where there is DWARF) or assembly",
           SetChoice<PathsView>(
               view_, {{"source", PathsView::kSource}, {"assembly", PathsView::kAssembly}})},
          {"--source", "FOLDER", "Look for source files here first", AppendText(source_folders_)},
          {"--limit", "N", "At most N paths of each function (10 as text); 0 for all",
           SetCount(limit_, 0)},
          {"--format", "FORMAT", "text (the default), json, or dot for Graphviz",
           SetChoice<Format>(
               format_, {{"text", Format::kText}, {"json", Format::kJson}, {"dot", Format::kDot}})},
          OutputOption(path_),
          {"--save", "TRACE", "Keep the trace, for --trace", SetText(saved_path_)},
          {"--trace", "TRACE", "Run nothing, but read what --save or 'record --paths' wrote",
           SetText(trace_path_)}},
         recording});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    RETURN_IF_ERROR(CheckRequest(arguments.words));
    if (!path_.empty()) RETURN_IF_ERROR(UserFiles().CheckOutput(path_));
    ASSIGN_OR_RETURN(const Profile profile, trace_path_.empty() ? Record(arguments.words) : Read());
    RETURN_IF_ERROR(CheckIsNotInput(path_, {trace_path_, saved_path_}));
    for (const std::string& note : NotesOnMissedCalls(profile)) PrintWarning(note);
    if (profile.paths.empty())
      return absl::NotFoundError(
          "no selected function ran; it may be inlined, which 'tracer report --view lines' shows "
          "after 'tracer record'");
    RETURN_IF_ERROR(PrintTo(path_, Render(profile)));
    if (format_ == Format::kText) return 0;
    for (const FunctionPaths& function : profile.paths) {
      for (const std::string& note : NotesOnPaths(function))
        PrintWarning(absl::StrCat(profile.functions[function.function].name, ": ", note));
    }
    return 0;
  }

 private:
  enum class Format { kText, kJson, kDot };

  absl::Status CheckRequest(const std::vector<std::string>& command) const {
    if (command.empty() == trace_path_.empty()) {
      return absl::InvalidArgumentError(
          "give either a command or --trace, as in: sudo tracer paths -f parse ./app");
    }
    if (command.size() == 1 && command[0].ends_with(".trace"))
      return absl::InvalidArgumentError("to read a trace, put --trace before its name");
    if (!trace_path_.empty() && !saved_path_.empty())
      return absl::InvalidArgumentError("with --trace nothing is recorded; leave out --save");
    for (const std::string& folder : source_folders_) {
      if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
        return absl::InvalidArgumentError(absl::StrCat("--source: ", folder, " is no folder"));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Profile> Record(const std::vector<std::string>& command) const {
    ASSIGN_OR_RETURN(ChildRecorder recorder, repeated_.MakeRecorder());
    return recorder.Record(command, PathOptions(), saved_path_);
  }

  absl::StatusOr<Profile> Read() const {
    ASSIGN_OR_RETURN(Profile profile, ReadWholeProfile(trace_path_));
    if (profile.paths.empty()) {
      return absl::NotFoundError(absl::StrCat(
          trace_path_,
          " holds no paths; record with --paths and -f, until those functions have run"));
    }
    const std::vector<std::string>& patterns = repeated_.functions();
    RETURN_IF_ERROR(CheckPatterns(patterns, profile));
    const ReportRows rows(profile, {.patterns = patterns});
    std::erase_if(profile.paths,
                  [&rows](const FunctionPaths& paths) { return !rows.IsWanted(paths.function); });
    return profile;
  }

  std::string Render(const Profile& profile) const {
    constexpr size_t kUsualPaths = 10;
    const size_t limit = limit_.value_or(0) == 0 ? SIZE_MAX : limit_.value_or(0);
    if (format_ == Format::kJson) return JsonDocument(PathsAsJson(profile, limit));
    if (format_ == Format::kDot) return PathsAsDot(profile);
    const auto read_source = [this](const std::string& path) {
      return ReadSource(path, source_folders_);
    };
    return PathsAsText(profile, {view_, limit_ ? limit : kUsualPaths, read_source},
                       StyleFor(path_));
  }

  PathsView view_ = PathsView::kSource;
  std::vector<std::string> source_folders_;
  std::optional<uint32_t> limit_;
  Format format_ = Format::kText;
  std::string path_;
  std::string saved_path_;
  std::string trace_path_;
  RepeatedRecording repeated_;
};

}  // namespace

std::unique_ptr<Command> MakePathsCommand() { return std::make_unique<PathsCommand>(); }

}  // namespace tracer
