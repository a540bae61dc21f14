// One profile from those of many runs, hosts, or rotated files.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "profile/incidents.h"

namespace tracer {

class ProfileMerger {
 public:
  // What the ids of one part became.
  struct Renumbering {
    std::vector<FunctionId> functions;
    std::vector<ContextId> contexts;
    std::vector<ThreadId> threads;
    int64_t started_unix_ns = 0;
    std::string host;

    Call Apply(Call call, const RunInfo& merged) const;
    // `copier` must renumber functions.
    Incidents Apply(Incidents incidents, const Profile& merged, StackCopier& copier) const;
  };

  // Fails if that part was added already.
  absl::StatusOr<Renumbering> Add(const Profile& part);
  Profile Take();

 private:
  // A function's costs, each times the calls that paid it.
  struct CostSums {
    double total = 0;
    double inside = 0;
    double entry = 0;
    double calls = 0;
  };

  void AddRun(const Profile& part);
  void AddFunctions(const Profile& part, Renumbering& ids);
  void AddContexts(const Profile& part, Renumbering& ids);
  void AddThreads(const Profile& part, Renumbering& ids);
  void AddMeasurements(const Profile& part, const Renumbering& ids);
  void AddSamples(const Profile& part, const Renumbering& ids);
  void AddStacks(const Profile& part, const Renumbering& ids);

  Profile merged_;
  std::set<std::tuple<std::string, int64_t, uint64_t, std::vector<uint32_t>>> parts_;
  std::set<std::string> hosts_;
  std::set<std::string> kernels_;
  std::map<std::string, uint32_t> modules_;
  std::map<std::tuple<uint32_t, uint64_t, std::string>, FunctionId> functions_;
  std::set<std::pair<uint32_t, std::string>> skipped_;
  std::map<std::tuple<ContextId, FunctionId, FunctionId, bool>, ContextId> contexts_;
  // The last tells apart the threads of one part that had the same id in turn.
  std::map<std::tuple<std::string, int64_t, uint32_t, uint32_t, std::string, uint32_t>, ThreadId>
      threads_;
  std::vector<CostSums> costs_;
  std::vector<bool> was_only_sampled_;
  std::vector<size_t> parts_with_function_;
  std::vector<size_t> parts_with_module_;
  double sample_remainder_ = 0;
};

}  // namespace tracer
