#include "code/gate_sites.h"

#include <link.h>
#include <sys/syscall.h>

#include <cstddef>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "binary/system_files.h"
#include "code/function_body.h"

namespace tracer {
namespace {

constexpr int kMaxInstructionsToCall = 8;

// `mov` is an instruction that loads the number of a system call.
std::optional<GateSite> GateAt(const Module& module, const Instruction& mov) {
  const int64_t number = mov.immediate.value_or(0);
  bool flags_are_set = number == SYS_clone || number == SYS_clone3;
  // Not from the function's body: glibc's unwind entries for clone end before the call.
  std::optional<Instruction> next = mov;
  for (int i = 0; i < kMaxInstructionsToCall; ++i) {
    next = InstructionAt(module, next->end());
    if (!next || next->flow != Flow::kNext) break;
    if (next->operation == Operation::kSystemCall) {
      if (flags_are_set)
        return GateSite{mov.address, {.base = Register::kRdi}, number == SYS_clone3, true};
      return GateSite{.address = mov.address,
                      .forks = number != SYS_execve && number != SYS_execveat};
    }
    if (next->Writes(Register::kRax)) break;
    flags_are_set &= !next->Writes(Register::kRdi);
  }
  return std::nullopt;
}

// musl writes vfork in assembly, with neither a size nor an unwind entry.
absl::StatusOr<FunctionBody> BodyAround(const Module& module, uint64_t address) {
  const FunctionSymbol* symbol = module.symbols().FunctionContaining(address);
  return FunctionBody::Decode(
      module,
      StartOfCodeAround(module, address).value_or(symbol == nullptr ? 0 : symbol->range.start));
}

// musl's __clone(function, stack, flags, ...) is in assembly too, and has no symbol once the
// library is stripped. Its callers show where it starts.
std::optional<GateSite> FindMuslClone(const Module& module) {
  constexpr absl::string_view kStart = "\x31\xc0\xb0\x38";  // xor eax, eax; mov al, SYS_clone
  for (const char* name : {"posix_spawn", "clone"}) {
    const FunctionSymbol* caller = module.symbols().FindFunction(name);
    if (caller == nullptr) continue;
    const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, caller->range.start);
    if (!body.ok()) continue;
    for (const Instruction& call : body->instructions()) {
      if (call.flow != Flow::kCall) continue;
      const absl::Span<const uint8_t> code = module.file().BytesAt(call.target);
      if (absl::StartsWith({reinterpret_cast<const char*>(code.data()), code.size()}, kStart))
        return GateSite{.address = call.target, .operand = {.base = Register::kRdx}, .forks = true};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<GateSite> FindSpawnSites(const Module& module) {
  const ElfSection* section = module.file().FindSection(".text");
  const bool is_static = module.file().DynamicStrings(DT_NEEDED).empty();
  if (section == nullptr || (!is_static && module.symbols().FindFunction("execve") == nullptr)) {
    return {};
  }
  const absl::string_view text = module.file().SectionBytes(".text");
  std::vector<GateSite> sites;
  for (const uint32_t number :
       {SYS_clone, SYS_clone3, SYS_fork, SYS_vfork, SYS_execve, SYS_execveat}) {
    const std::string load_eax = absl::StrCat(
        "\xb8", absl::string_view(reinterpret_cast<const char*>(&number), sizeof(number)));
    for (size_t at = text.find(load_eax); at != absl::string_view::npos;
         at = text.find(load_eax, at + 1)) {
      const uint64_t address = section->range().start + at;
      const absl::StatusOr<FunctionBody> body = BodyAround(module, address);
      const Instruction* mov = body.ok() ? body->At(address) : nullptr;
      if (const auto site = mov == nullptr ? std::nullopt : GateAt(module, *mov)) {
        sites.push_back(*site);
      }
    }
  }
  if (const std::optional<GateSite> clone = FindMuslClone(module)) sites.push_back(*clone);
  return sites;
}

std::optional<GateSite> FindLoaderSite(const Module& module) {
  const FunctionSymbol* hook = module.symbols().FindFunction(kLoaderHook);
  if (hook == nullptr) return std::nullopt;
  GateSite site{hook->range.start};
  // glibc calls it before and after a change; musl, which has no _r_debug, only after.
  if (const std::optional<uint64_t> debug = module.symbols().FindExportedObject("_r_debug")) {
    const uint64_t state = *debug + offsetof(r_debug, r_state);
    site.operand = {.base = Register::kRip,
                    .displacement = static_cast<int64_t>(state - site.address)};
    site.in_memory = true;
  }
  return site;
}

}  // namespace tracer
