// What a function can call, as far as its code shows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/string_view.h"
#include "binary/module.h"
#include "code/function_body.h"

namespace tracer {

// Where a call or a jump goes. With neither member set, it is only known at run time.
struct Destination {
  std::optional<uint64_t> address;
  absl::string_view import;  // Bound by the dynamic loader.
};

// The import that the PLT entry around `address` jumps to; empty if there is no such entry.
absl::string_view ImportBehindStub(const Module& module, uint64_t address);

// Sees through the PLT and the GOT.
Destination DestinationOf(const Module& module, const Instruction& transfer);

// The symbol of the function there, without its version; empty if it has none.
absl::string_view NameOf(const Module& module, const Destination& destination);

// The jumps by which a function may leave: no jump within it, and no jump table.
std::vector<const Instruction*> TailJumps(const Module& module, const FunctionBody& body);

// All that runs between a function's entry and its return.
struct CallClosure {
  absl::flat_hash_set<uint64_t> functions;  // Not the function itself.
  absl::flat_hash_set<absl::string_view> imports;
  int depth = 1;
};

class CallGraph {
 public:
  explicit CallGraph(const Module& module) : module_(module) {}

  // Null unless every callee is known, the calls are shallow and not recursive, and none of the
  // code makes a system call, switches stacks or looks at a return address.
  const CallClosure* ClosureOf(const FunctionBody& body) { return Analyse(body, 0); }

 private:
  const CallClosure* ClosureAt(uint64_t start, int nesting);
  const CallClosure* Analyse(const FunctionBody& body, int nesting);

  const Module& module_;
  absl::node_hash_map<uint64_t, std::optional<CallClosure>> closures_;
};

}  // namespace tracer
