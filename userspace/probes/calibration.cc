#include "probes/calibration.h"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/clock.h"
#include "base/status.h"
#include "probes/site_encoding.h"
#include "target/proc.h"

// Each starts with an instruction that the kernel emulates (`push`, `nop`) or steps (`lea`), and
// has the site for its return at +4.
asm(R"(
  .pushsection .text
  .irp name, tracer_emulated_and_ret, tracer_emulated_and_uretprobe, tracer_emulated_only
  .hidden \name; .globl \name
\name: push %rbx; pop %rbx; xor %eax, %eax; ret
  .endr
  .hidden tracer_stepped_and_ret; .globl tracer_stepped_and_ret
tracer_stepped_and_ret: lea 1(%rdi), %rax; ret
  .hidden tracer_two_traps; .globl tracer_two_traps
tracer_two_traps: nop; lea (%rdi), %rax; nop; ret
  .popsection
)");

extern "C" {
void tracer_emulated_and_ret();
void tracer_emulated_and_uretprobe();
void tracer_emulated_only();
void tracer_stepped_and_ret();
void tracer_two_traps();
}

namespace tracer {
namespace {

constexpr uint64_t kRetOffset = 4;
constexpr int kRounds = 15;
constexpr int kCallsPerRound = 40;  // Their records fit in the smallest ring.

struct Specimen {
  void (*function)();
  bool has_ret_site;
  call_site entry;
  std::vector<CallCost> rounds;
};

uint64_t LoadBias() {
  uint64_t bias = 0;
  // The executable comes first.
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* result) {
        *static_cast<uint64_t*>(result) = info->dlpi_addr;
        return 1;
      },
      &bias);
  return bias;
}

CallCost TimeRound(Programs& programs, void (*function)()) {
  const uint64_t start_ns = MonotonicNs();
  for (int i = 0; i < kCallsPerRound; ++i) function();
  const uint64_t total_ns = MonotonicNs() - start_ns;
  uint64_t inside_ns = 0;
  programs.records().Drain([&](const void* record) {
    const auto& call = *static_cast<const call_record*>(record);
    if (call.kind == RECORD_CALL) inside_ns += call.inclusive_ns;
  });
  return {static_cast<uint32_t>(total_ns / kCallsPerRound),
          static_cast<uint32_t>(inside_ns / kCallsPerRound)};
}

CallCost Median(std::vector<CallCost> rounds) {
  std::ranges::sort(rounds, {}, &CallCost::total_ns);
  return rounds[rounds.size() / 2];
}

}  // namespace

absl::StatusOr<HitCosts> MeasureHitCosts(Programs& programs, ProbeMechanism& uprobes) {
  const bool with_uretprobes =
      programs.options().links == LinkKind::kSession && !HasSeccompFilter(getpid());
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> self,
                   Module::Open("/proc/self/exe", "the tracer"));
  const auto roles = static_cast<uint16_t>(with_uretprobes ? ROLE_HAS_URETPROBE : 0);
  std::array<Specimen, 5> specimens = {{
      {tracer_emulated_and_ret, true, {.every = 1}},
      {tracer_stepped_and_ret, true, {.every = 1}},
      {tracer_emulated_and_uretprobe, !with_uretprobes, {.every = 1, .roles = roles}},
      {tracer_emulated_only, false, {.every = 0}},
      {tracer_two_traps, true, {.every = 1}},
  }};
  std::vector<EncodedSite> sites;
  for (Specimen& specimen : specimens) {
    const uint64_t address = reinterpret_cast<uintptr_t>(specimen.function) - LoadBias();
    specimen.entry.roles |= ROLE_ENTER;
    sites.push_back(
        {{self.get(), address}, {.function = CALIBRATION_FUNCTION, .call = specimen.entry}});
    if (!specimen.has_ret_site) continue;
    sites.push_back({{self.get(), address + kRetOffset},
                     {.function = CALIBRATION_FUNCTION, .call = {.roles = ROLE_RETURN}}});
  }
  programs.accounts().SetLimit(CALIBRATION_FUNCTION, UINT64_MAX);
  ASSIGN_OR_RETURN(const SiteList list, programs.sites().Define(sites));
  ASSIGN_OR_RETURN(const LinkId link, uprobes.Attach({getpid()}, list, 0));
  RETURN_IF_ERROR(programs.processes().Add(getpid()));
  // On a thread that takes its state with it.
  std::thread([&] {
    programs.phase().Begin(0);
    for (int round = 0; round < kRounds; ++round) {
      for (Specimen& specimen : specimens)
        specimen.rounds.push_back(TimeRound(programs, specimen.function));
    }
    programs.phase().Pause();
  }).join();
  programs.processes().Remove(getpid());
  uprobes.Detach(link, Urgency::kLeisurely, nullptr);
  return HitCosts{Median(specimens[0].rounds), Median(specimens[1].rounds),
                  Median(specimens[2].rounds), Median(specimens[4].rounds),
                  Median(specimens[3].rounds).total_ns};
}

}  // namespace tracer
