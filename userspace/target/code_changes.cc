#include "target/code_changes.h"

#include <algorithm>
#include <vector>

#include "x86/opcodes.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// For reads at rising addresses, which mostly need no system call of their own.
class CodeWindow {
 public:
  explicit CodeWindow(const ProcessMemory& memory) : memory_(memory) {}

  absl::string_view Read(uint64_t address, size_t bytes) {
    if (address < start_ || address + bytes > start_ + bytes_.size()) {
      start_ = address;
      bytes_ = memory_.Read(address, bytes + 16 * kPageBytes);
    }
    return absl::ClippedSubstr(bytes_, address - start_, bytes);
  }

 private:
  const ProcessMemory& memory_;
  uint64_t start_ = 0;
  std::string bytes_;
};

}  // namespace

bool HasOriginalCode(const ProcessMemory& memory, absl::Span<const Patch> patches, uint64_t bias) {
  CodeWindow window(memory);
  return std::ranges::all_of(patches, [&](const Patch& patch) {
    return window.Read(patch.address + bias, patch.code.size()) == patch.code;
  });
}

absl::Status MakeChanges(const ProcessMemory& memory, absl::Span<const CodeChange* const> changes) {
  using Write = std::pair<uint64_t, std::string>;
  std::vector<Write> writes;
  std::vector<Write> short_jumps;
  CodeWindow window(memory);
  for (const CodeChange* change : changes) {
    if (change->patched.size() == kShortJumpBytes) {
      short_jumps.emplace_back(change->address, change->patched);
      continue;
    }
    // Neighbours share a write, with the bytes between them.
    const uint64_t end = writes.empty() ? 0 : writes.back().first + writes.back().second.size();
    if (const uint64_t gap = change->address - end; gap < kPageBytes / 4) {
      const absl::string_view between = window.Read(end, gap);
      if (between.size() == gap && between.find(kBreakpointOpcode) == absl::string_view::npos) {
        absl::StrAppend(&writes.back().second, between, change->patched);
        continue;
      }
    }
    writes.emplace_back(change->address, change->patched);
  }
  // Only once their relays are there.
  std::ranges::move(short_jumps, std::back_inserter(writes));
  for (const auto& [address, bytes] : writes) {
    if (!memory.Write(address, bytes).ok())
      return absl::DataLossError("its code could be patched only in part");
  }
  return absl::OkStatus();
}

bool HasChange(const ProcessMemory& memory, const CodeChange& change) {
  return memory.Read(change.address + 1, change.patched.size() - 1) == change.patched.substr(1);
}

void UndoChange(const ProcessMemory& memory, const CodeChange& change) {
  if (memory.Read(change.address, change.patched.size()) == change.patched)
    memory.Write(change.address, change.original).IgnoreError();
}

}  // namespace tracer
