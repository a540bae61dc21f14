// A run's times beside the code that ran.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "code/effects.h"
#include "profile/figures.h"

namespace tracer {

class TimedProgram {
 public:
  struct Code {
    const Module* module = nullptr;
    FunctionBody body;
  };

  // A function with all that it may call.
  struct Closure {
    bool is_pure = true;  // It surely writes no shared memory, and makes no system call.
    bool reads_shared_memory = false;
  };

  // `profile` must outlive it.
  explicit TimedProgram(const Profile& profile);

  const Profile& profile() const { return profile_; }
  const ProfileFigures& figures() const { return figures_; }
  double total_ns() const { return total_ns_; }
  // The modules whose files are gone, or no longer as they ran.
  const std::vector<std::string>& unread_modules() const { return unread_modules_; }

  // Those that were called or sampled, outside the system's libraries.
  const std::vector<FunctionId>& own_functions() const { return own_functions_; }
  std::optional<Code> CodeOf(FunctionId id) const;
  std::optional<FunctionId> Find(const Module& from, const Destination& destination) const;
  // The same function in another run of this program.
  std::optional<FunctionId> FindIn(const Profile& other, FunctionId id) const;
  Closure ClosureOf(FunctionId id) const;

  double SampledNs(FunctionId id) const {
    return static_cast<double>(figures_.functions[id].sampled_ns.value_or(0));
  }
  // With its callees.
  double CostNs(FunctionId id) const {
    return static_cast<double>(figures_.functions[id].total_cpu.ns.value_or(0));
  }
  // Whether to speak of a saving that was worked out from `basis_ns` of measured time.
  bool IsAboveNoise(double saving_ns, double basis_ns) const;

 private:
  using Place = std::pair<const Module*, uint64_t>;

  std::optional<Place> PlaceOf(FunctionId id) const;
  std::optional<Place> Resolve(const Module& from, const Destination& destination) const;

  const Profile& profile_;
  const ProfileFigures figures_;
  double total_ns_ = 0;
  std::vector<std::unique_ptr<Module>> modules_;  // Null for the system's libraries.
  std::vector<std::string> unread_modules_;
  std::map<Place, FunctionId> ids_;
  std::vector<FunctionId> own_functions_;
};

}  // namespace tracer
