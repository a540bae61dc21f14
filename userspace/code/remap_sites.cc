#include "code/remap_sites.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/match.h"
#include "code/call_graph.h"
#include "code/function_body.h"

namespace tracer {
namespace {

constexpr size_t kMostInstructionsFromNumber = 16;

// The registers of one of the calls. syscall(3) takes the number first, so the rest move up.
struct RemapCall {
  uint32_t number;
  Register number_in;
  Register start;
  Register length;
};

constexpr auto kRemapCalls = std::to_array<RemapCall>({
    {SYS_mmap, Register::kRax, Register::kRdi, Register::kRsi},
    {SYS_mmap, Register::kRdi, Register::kRsi, Register::kRdx},
    {SYS_mremap, Register::kRax, Register::kR8, Register::kRdx},
    {SYS_mremap, Register::kRdi, Register::kR9, Register::kRcx},
    {SYS_shmat, Register::kRax, Register::kRsi, Register::kNone},
    {SYS_shmat, Register::kRdi, Register::kRdx, Register::kNone},
});

// From the instruction that loads the number, up to and with the one that makes the call.
std::optional<std::vector<Instruction>> RunToCall(const Module& module, uint64_t address,
                                                  const RemapCall& call) {
  std::vector<Instruction> run;
  while (run.size() < kMostInstructionsFromNumber) {
    const std::optional<Instruction> next = InstructionAt(module, address);
    if (!next) break;
    run.push_back(*next);
    address = next->end();
    if (next->operation == Operation::kSystemCall) {
      return call.number_in == Register::kRax ? std::optional(run) : std::nullopt;
    }
    if (run.size() > 1 && next->Writes(call.number_in)) break;
    if (next->flow == Flow::kNext) continue;
    if (call.number_in == Register::kRdi &&
        NameOf(module, DestinationOf(module, *next)) == "syscall")
      return run;
    break;
  }
  return std::nullopt;
}

// Which register contains, before `instruction`, what `reg` does after it.
Register SourceOf(const Instruction& instruction, Register reg) {
  if (reg == Register::kNone || !instruction.Writes(reg)) return reg;
  return instruction.operation == Operation::kMove ? instruction.second : Register::kNone;
}

bool Clears(const Instruction& instruction, Register reg) {
  if (instruction.first != reg) return false;
  // `xor` with itself.
  return instruction.operation == Operation::kMove ? instruction.immediate == 0
                                                   : instruction.second == reg;
}

// In glibc's mmap, that is a jump which the kernel emulates at a quarter of the cost of a step.
const Instruction* OnlyWayTo(const FunctionBody& body, const Instruction& instruction) {
  const auto may_lead_there = [&](const Instruction& other) {
    return other.flow == Flow::kIndirectJump ||
           (other.IsDirectJump() && other.target == instruction.address);
  };
  const Instruction* before = &instruction - 1;
  if (&instruction == body.instructions().data() || before->end() != instruction.address ||
      before->flow != Flow::kConditionalJump ||
      std::ranges::any_of(body.instructions(), may_lead_there)) {
    return nullptr;
  }
  return before;
}

std::optional<RemapSite> SiteFor(const Module& module, uint64_t address, const RemapCall& call) {
  const std::optional<std::vector<Instruction>> run = RunToCall(module, address, call);
  if (!run) return std::nullopt;
  // Only now is it worth making sure that these bytes are instructions.
  const absl::StatusOr<FunctionBody> body = FunctionBody::DecodeAround(module, address);
  if (!body.ok() || body->At(address) == nullptr) return std::nullopt;
  // The latest instruction that can have a probe. A system call cannot be stepped out of its place.
  const bool is_direct = call.number_in == Register::kRax;
  const Instruction* at = body->At((*run)[run->size() - (is_direct ? 2 : 1)].address);
  if (at == nullptr || !at->CanBeProbed()) return std::nullopt;
  if (!is_direct) return RemapSite{at->address, call.start, call.length};
  if (Clears(*at, call.start)) return std::nullopt;
  RemapSite site{at->address, SourceOf(*at, call.start), SourceOf(*at, call.length)};
  if (const Instruction* jump = OnlyWayTo(*body, *at); jump != nullptr && jump->CanBeProbed())
    site.address = jump->address;
  return site;
}

// The ways to load a 32-bit constant, up to that constant.
std::array<absl::string_view, 2> OpcodesThatLoad(Register reg) {
  if (reg == Register::kRax) return {"\xb8", "\x48\xc7\xc0"};
  return {"\xbf", "\x48\xc7\xc7"};
}

}  // namespace

std::vector<RemapSite> FindRemapSites(const Module& module) {
  const bool is_c_library = module.symbols().FindFunction("execve") != nullptr;
  const bool is_program = module.IsProgram() || module.file().DynamicStrings(DT_NEEDED).empty();
  if (!is_c_library && (!is_program || module.IsSystemLibrary())) return {};
  std::vector<RemapSite> sites;
  for (const ElfSection& section : module.file().sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) == 0) continue;
    const absl::string_view code = module.file().SectionBytes(section.name);
    for (const RemapCall& call : kRemapCalls) {
      const absl::string_view number(reinterpret_cast<const char*>(&call.number),
                                     sizeof(call.number));
      for (size_t at = code.find(number); at != absl::string_view::npos;
           at = code.find(number, at + 1)) {
        for (const absl::string_view opcode : OpcodesThatLoad(call.number_in)) {
          if (!absl::EndsWith(code.substr(0, at), opcode)) continue;
          if (const auto site = SiteFor(module, section.range().start + at - opcode.size(), call))
            sites.push_back(*site);
        }
      }
    }
  }
  return sites;
}

std::vector<RemapSite> FindRemapStubs(const Module& module) {
  std::vector<RemapSite> sites;
  for (const ElfSection& section : module.file().sections()) {
    if (!absl::StartsWith(section.name, ".plt")) continue;
    for (std::optional<Instruction> next = Instruction{.address = section.range().start};
         (next = InstructionAt(module, next->end())) && section.range().Contains(next->address);) {
      if (next->flow != Flow::kIndirectJump || !next->CanBeProbed()) continue;
      const absl::string_view import = NameOf(module, DestinationOf(module, *next));
      if (import == "mmap" || import == "mmap64")
        sites.push_back({next->address, Register::kRdi, Register::kRsi});
      if (import == "mremap") sites.push_back({next->address, Register::kR8, Register::kRdx});
      if (import == "shmat") sites.push_back({next->address, Register::kRsi});
    }
  }
  return sites;
}

}  // namespace tracer
