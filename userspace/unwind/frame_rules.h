// How to get from a function's registers to its caller's, at each instruction of one file.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "binary/go_symbols.h"

namespace tracer {

struct FrameRule {
  using Expression = std::vector<Dwarf_Op>;
  enum class Kind : uint8_t {
    kCall,
    kSignal,        // The kernel made the frame, and its "caller" was interrupted.
    kOutermost,     // The thread began here.
    kDeadEnd,       // Its caller cannot be found.
    kForGoroutine,  // Its callers are on the stack of the goroutine that it works for.
  };

  // At a function's first instruction, and in one with a frame pointer.
  static const FrameRule& AtEntry();
  static const FrameRule& ByFramePointer();

  Kind kind = Kind::kCall;
  Expression frame_end;  // DWARF's CFA: what the stack pointer was before the call.
  // Most registers are saved at an offset from that end. Those in neither list keep their values.
  absl::InlinedVector<std::pair<uint8_t, int32_t>, 7> saved;
  std::vector<std::pair<uint8_t, Expression>> computed;
};

// Not thread-safe.
class FrameRules {
 public:
  explicit FrameRules(ElfFile file);

  // Null if the file's tables say nothing. The result lasts until the next call.
  const FrameRule* At(uint64_t address);

 private:
  std::optional<FrameRule> FromUnwindTable(uint64_t address) const;
  std::optional<FrameRule> FromGoTable(uint64_t address) const;
  bool IsInLinkageTable(uint64_t address) const;

  const ElfFile file_;
  const std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> table_;
  const std::vector<GoFunction> go_functions_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<const FrameRule>> known_;
};

}  // namespace tracer
