#include "experiment/alternation.h"

#include <map>

#include "base/status.h"

namespace tracer {
namespace {

// Few looks at the result, since each is another chance of a false alarm.
constexpr std::array<uint32_t, 3> kRunsAtEachLook = {8, 16, 32};
constexpr std::array kSideNames = {"base", "target"};

// For the functions that a run did not probe at all.
void TakeCounts(const RunSummary& pilot, const Profile& profile, RunSummary& run) {
  using Key = std::pair<std::string, std::string>;
  std::set<Key> skipped;
  for (const FunctionInfo& function : profile.functions) {
    if (function.throttled_at_ns == 0U)
      skipped.emplace(function.name, profile.modules[function.module].path);
  }
  std::map<Key, size_t> indexes;
  for (size_t i = 0; i < run.functions.size(); ++i)
    indexes[{run.functions[i].name, run.functions[i].module}] = i;
  for (const FunctionSummary& counted : pilot.functions) {
    if (!skipped.contains({counted.name, counted.module})) continue;
    const auto [index, is_new] =
        indexes.try_emplace({counted.name, counted.module}, run.functions.size());
    if (is_new) {
      run.functions.push_back({.name = counted.name,
                               .module = counted.module,
                               .build_id = counted.build_id,
                               .throttled = true});
    }
    run.functions[index->second].calls = counted.calls;
    run.functions[index->second].calls_are_whole = counted.calls_are_whole;
  }
}

class Alternator {
 public:
  Alternator(AlternationOptions options, ChildRecorder& recorder)
      : options_(std::move(options)), recorder_(recorder) {
    options_.comparison.alternated = true;
  }

  absl::StatusOr<Alternation> Run() {
    for (size_t side = 0; side < 2 && !options_.folder.empty(); ++side) {
      RETURN_IF_ERROR(PrepareFolderOfRuns(FolderOf(side)));
    }
    if (options_.has_pilot) RETURN_IF_ERROR(RunPilots());
    for (const uint32_t usual_runs : kRunsAtEachLook) {
      const uint32_t runs = options_.runs.value_or(usual_runs);
      for (size_t round = result_.runs[kBase].size(); round < runs; ++round) {
        options_.progress(absl::StrCat("round ", round + 1, " of ", runs));
        RETURN_IF_ERROR(RunRound(round));
      }
      ASSIGN_OR_RETURN(result_.comparison,
                       Compare(result_.runs[kBase], result_.runs[kTarget], options_.comparison));
      if (options_.runs || result_.comparison.verdict != Verdict::kTooNoisy) break;
    }
    result_.comparison.titles = options_.scripts;
    return std::move(result_);
  }

 private:
  std::string FolderOf(size_t side) const { return options_.folder + "/" + kSideNames[side]; }

  absl::StatusOr<Profile> Record(size_t side, const std::vector<std::string>& options,
                                 const std::string& path) {
    absl::StatusOr<Profile> profile =
        recorder_.Record(ShellCommand(options_.scripts[side]), options, path);
    if (profile.ok()) return profile;
    return WithContext(profile.status(), "--", kSideNames[side], " '", options_.scripts[side], "'");
  }

  absl::Status RunPilots() {
    options_.progress("a first round, to find the hottest functions");
    for (const Side side : {kBase, kTarget}) {
      const std::string path = recorder_.ScratchPath(kSideNames[side]);
      ASSIGN_OR_RETURN(const Profile profile, Record(side, {"--no-events"}, path));
      pilots_[side] = Summarise(profile);
      recording_options_.push_back("--skip-hot=" + path);
    }
    return absl::OkStatus();
  }

  absl::Status RunRound(size_t round) {
    // Each side goes first in turn, so that neither gains from a drift or a warm cache.
    for (const size_t side : {round % 2, 1 - round % 2}) {
      ASSIGN_OR_RETURN(const Profile profile,
                       Record(side, recording_options_,
                              options_.folder.empty() ? "" : PathOfRun(FolderOf(side), round)));
      TakeCounts(pilots_[side], profile, result_.runs[side].emplace_back(Summarise(profile)));
    }
    return absl::OkStatus();
  }

  AlternationOptions options_;
  ChildRecorder& recorder_;
  std::vector<std::string> recording_options_ = {"--no-events"};
  std::array<RunSummary, 2> pilots_;
  Alternation result_;
};

}  // namespace

absl::StatusOr<Alternation> CompareInAlternation(AlternationOptions options,
                                                 ChildRecorder& recorder) {
  return Alternator(std::move(options), recorder).Run();
}

}  // namespace tracer
