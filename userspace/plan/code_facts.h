// What reading a module's code has shown. It holds whatever other modules a process has, so
// processes that share a file share the work of decoding it.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "code/call_graph.h"
#include "code/call_search.h"
#include "patch/entrances.h"
#include "plan/probe_plan.h"

namespace tracer {

struct FunctionFacts {
  std::vector<AddressRange> parts;  // The main one first.
  bool is_trivial = false;
  bool is_lone_ret = false;  // At the entry that a uretprobe would use.
  std::vector<StackMove> stack_moves;
  absl::StatusOr<EntrySites> entries;
  // These two are found only when some plan needs them.
  std::optional<const CallClosure*> closure;
  std::optional<absl::StatusOr<std::vector<ExitSite>>> exits;
};

// The maps go by the start of a function.
struct ModuleFacts {
  explicit ModuleFacts(const Module& module) : bodies(module), call_graph(module) {}

  BodyCache bodies;  // Only during a plan.
  absl::node_hash_map<uint64_t, absl::StatusOr<FunctionFacts>> functions;
  absl::node_hash_map<uint64_t, Callees> direct_callees;
  CallGraph call_graph;
  // These two are found only for patches.
  std::optional<Entrances> entrances;
  std::optional<std::set<uint64_t>> always_probed;
  // The latest search for calls, with its result.
  WantedCallees wanted;
  absl::flat_hash_map<size_t, std::vector<uint64_t>> return_addresses;
};

class CodeFacts {
 public:
  ModuleFacts& Of(const Module& module) {
    return modules_.try_emplace(&module, module).first->second;
  }
  // Before it is closed.
  void Forget(const Module* module) { modules_.erase(module); }

 private:
  absl::node_hash_map<const Module*, ModuleFacts> modules_;
};

}  // namespace tracer
