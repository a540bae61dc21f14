#include "code/call_search.h"

#include <cstring>
#include <map>
#include <optional>

#include "code/call_graph.h"
#include "code/function_body.h"

namespace tracer {
namespace {

constexpr uint8_t kCallRelative = 0xe8;
constexpr uint8_t kCallThroughSlot[] = {0xff, 0x15};

// Bytes that look like a call. They may just as well be part of another instruction.
struct Suspect {
  uint64_t return_address;
  size_t callee;
};

class CallScanner {
 public:
  CallScanner(const Module& module, const WantedCallees& wanted)
      : module_(module), wanted_(wanted) {}

  void Scan(AddressRange code, std::vector<Suspect>& suspects) {
    const auto bytes = module_.file().BytesAt(code.start).subspan(0, code.size());
    for (size_t i = 1; i + sizeof(int32_t) <= bytes.size(); ++i) {
      const bool relative = bytes[i - 1] == kCallRelative;
      const bool through_slot =
          i > 1 && bytes[i - 2] == kCallThroughSlot[0] && bytes[i - 1] == kCallThroughSlot[1];
      if (!relative && !through_slot) continue;
      int32_t distance = 0;
      std::memcpy(&distance, &bytes[i], sizeof(distance));
      const uint64_t end = code.start + i + sizeof(distance);
      const std::optional<size_t> callee =
          relative ? CalleeAt(end + distance)
                   : Import(module_.symbols().SymbolInSlot(end + distance));
      if (callee) suspects.push_back({end, *callee});
    }
  }

 private:
  std::optional<size_t> Import(absl::string_view name) const {
    const auto found = wanted_.by_import.find(name);
    return found == wanted_.by_import.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<size_t> CalleeAt(uint64_t address) {
    if (const auto found = wanted_.by_address.find(address); found != wanted_.by_address.end()) {
      return found->second;
    }
    if (!module_.file().CodeOffset(address)) return std::nullopt;
    const auto [stub, is_new] = stubs_.try_emplace(address);
    if (is_new) {
      stub->second =
          Import(DestinationOf(module_, {.target = address, .flow = Flow::kCall}).import);
    }
    return stub->second;
  }

  const Module& module_;
  const WantedCallees& wanted_;
  absl::flat_hash_map<uint64_t, std::optional<size_t>> stubs_;
};

}  // namespace

absl::flat_hash_map<size_t, std::vector<uint64_t>> FindReturnAddresses(const Module& module,
                                                                       BodyCache& bodies,
                                                                       const WantedCallees& wanted,
                                                                       size_t limit) {
  std::vector<Suspect> suspects;
  CallScanner scanner(module, wanted);
  for (const ElfSection& section : module.file().sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0) scanner.Scan(section.range(), suspects);
  }
  absl::flat_hash_map<size_t, size_t> counts;
  for (const Suspect& suspect : suspects) ++counts[suspect.callee];

  std::map<uint64_t, std::vector<Suspect>> by_caller;
  for (const Suspect& suspect : suspects) {
    if (counts[suspect.callee] > limit) continue;
    if (const std::optional<uint64_t> caller = StartOfCodeAround(module, suspect.return_address)) {
      by_caller[*caller].push_back(suspect);
    }
  }

  absl::flat_hash_map<size_t, std::vector<uint64_t>> found;
  for (const auto& [caller, its_suspects] : by_caller) {
    const BodyCache::Body decoded = bodies.At(caller);
    const absl::StatusOr<FunctionBody>& body = *decoded;
    if (!body.ok()) continue;
    for (const Suspect& suspect : its_suspects) {
      const Instruction* after = body->At(suspect.return_address);
      if (after != nullptr && after != body->instructions().data() && after[-1].IsCall() &&
          after[-1].end() == after->address && after->CanBeProbed()) {
        found[suspect.callee].push_back(after->address);
      }
    }
  }
  return found;
}

}  // namespace tracer
