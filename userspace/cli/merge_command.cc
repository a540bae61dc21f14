#include "analysis/run_files.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/trace_arguments.h"
#include "os/user_files.h"
#include "profile/merge.h"
#include "tracefile/writer.h"

namespace tracer {
namespace {

class MergeCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "merge",
            .usage = "tracer merge [OPTIONS] TRACE | FOLDER... -o TRACE",
            .summary = "Join the traces of many runs or hosts into one.",
            .max_words = SIZE_MAX};
  }

  std::vector<Option> Options() override {
    return {OutputOption(path_),
            {"--no-events", "", "Keep only the totals", SetFlag(keeps_calls_, false)},
            TextOrJsonOption(json_)};
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (arguments.words.empty() || path_.empty()) {
      return absl::InvalidArgumentError(
          "give traces and an output, as in 'tracer merge a.trace b.trace -o all.trace'");
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesNamedBy(arguments));
    RETURN_IF_ERROR(CheckIsNotInput(path_, files));
    ProfileMerger merger;
    std::vector<ProfileMerger::Renumbering> ids;
    for (const std::string& file : files) {
      ASSIGN_OR_RETURN(const Profile part, ReadWholeProfile(file));
      absl::StatusOr<ProfileMerger::Renumbering> added = merger.Add(part);
      if (!added.ok()) return WithContext(added.status(), file);
      ids.push_back(*std::move(added));
    }
    Profile merged = merger.Take();
    RETURN_IF_ERROR(UserFiles().CreateOutput(
        path_, [&](UniqueFd file) { return Write(std::move(file), files, ids, merged); }));
    RETURN_IF_ERROR(Print(
        json_ ? JsonDocument({{"schema", kJsonSchema}, {"output", path_}, {"traces", files.size()}})
              : StyleFor("").Paragraph(absl::StrCat("Merged ", Counted(files.size(), "trace"),
                                                    " into ", path_, "."))));
    return 0;
  }

 private:
  absl::Status Write(UniqueFd file, const std::vector<std::string>& files,
                     const std::vector<ProfileMerger::Renumbering>& ids, Profile& merged) const {
    const bool is_complete = std::exchange(merged.run.complete, false);
    TraceWriter writer(std::move(file), merged);
    for (size_t i = 0; i < files.size() && keeps_calls_; ++i) {
      const auto copy = [&](const Profile& /*so_far*/, absl::Span<const Call> calls) {
        for (const Call& call : calls) {
          // A file that is still being written has gained some since.
          if (call.context < ids[i].contexts.size() && call.thread < ids[i].threads.size())
            writer.AddCall(ids[i].Apply(call, merged.run));
        }
        return writer.status();
      };
      const auto copy_incidents = [&](const Profile& so_far, Incidents incidents) {
        if (so_far.functions.size() > ids[i].functions.size()) return absl::OkStatus();
        ClockSamples stacks;
        StackCopier copier(so_far.samples.stacks.table, stacks.stacks.table, &ids[i].functions);
        incidents = ids[i].Apply(std::move(incidents), merged, copier);
        writer.WriteUpdate({}, stacks, incidents);
        return writer.status();
      };
      ASSIGN_OR_RETURN(const Trace trace, ReadTrace(files[i], copy, copy_incidents));
      RETURN_IF_ERROR(trace.damage);
    }
    merged.run.complete = is_complete;
    writer.WriteUpdate(merged.measured, merged.samples);
    return writer.status().ok() ? writer.status() : WithContext(writer.status(), path_);
  }

  std::string path_;
  bool keeps_calls_ = true;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeMergeCommand() { return std::make_unique<MergeCommand>(); }

}  // namespace tracer
