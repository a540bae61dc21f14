// The machine code of one module's stubs, and the jumps that lead there.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "patch/patch.h"
#include "patch/stub_routines.h"

namespace tracer {

// How far the stubs may lie from any code of their module. Further away, a jump would have a byte
// that looks like a breakpoint.
constexpr uint64_t kReachOfStubs = 0x3000'0000;

// Some bytes of the module that change.
struct CodeChange {
  uint64_t address = 0;  // In the process.
  std::string original;
  std::string patched;
  std::vector<uint32_t> functions;  // That it is for. None if it must stay for good.
};

struct HeapTrap {
  uint64_t offset = 0;
  AllocatorFunction function;
  bool is_after_call = false;
};

struct BuiltStubs {
  std::string code;
  uint64_t trap_offset = 0;
  std::vector<HeapTrap> heap_traps;  // If there are any, the other trap is not used.
  std::vector<CodeChange> changes;   // Ordered by address.
  // The offset in `code` at which each displaced instruction ends, with the link-time address of
  // its last byte.
  std::vector<std::pair<uint32_t, uint64_t>> origins;
};

// In a process the image is its counters, and after them its code.
class StubImage {
 public:
  explicit StubImage(std::vector<Patch> patches);

  const std::vector<Patch>& patches() const { return patches_; }
  // By slot.
  const std::vector<uint32_t>& functions() const { return functions_; }
  // These are whole pages.
  uint64_t cells_offset() const;
  uint64_t counters_bytes() const;
  uint64_t code_bytes() const;
  uint64_t marks_bytes() const;

  // Addresses in the process.
  struct Placement {
    uint64_t image = 0;
    uint64_t marks = 0;
    uint64_t bias = 0;  // Of the module.
  };
  absl::StatusOr<BuiltStubs> Build(const Placement& placement) const;

 private:
  class Writer;

  uint64_t HopBytes() const;

  const std::vector<Patch> patches_;
  std::vector<uint32_t> functions_;
  absl::flat_hash_map<uint32_t, uint32_t> slots_;
  uint64_t usual_bytes_ = 0;  // Of what untimed calls run, with the routines,
  uint64_t rare_bytes_ = 0;   // and of the rest.
};

}  // namespace tracer
