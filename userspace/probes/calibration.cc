#include "probes/calibration.h"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/clock.h"
#include "base/status.h"

// Each starts with an instruction that the kernel emulates (`push`) or steps (`lea`), and has its
// `ret` at +4.
asm(R"(
  .pushsection .text
  .irp name, tracer_emulated_and_ret, tracer_emulated_and_uretprobe, tracer_emulated_only
  .hidden \name; .globl \name
\name: push %rbx; pop %rbx; xor %eax, %eax; ret
  .endr
  .hidden tracer_stepped_and_ret; .globl tracer_stepped_and_ret
tracer_stepped_and_ret: lea 1(%rdi), %rax; ret
  .popsection
)");

extern "C" {
void tracer_emulated_and_ret();
void tracer_emulated_and_uretprobe();
void tracer_emulated_only();
void tracer_stepped_and_ret();
}

namespace tracer {
namespace {

constexpr uint64_t kRetOffset = 4;
constexpr int kRounds = 15;
constexpr int kCallsPerRound = 40;  // Their records fit in the smallest ring.

struct Stub {
  void (*function)();
  bool has_ret_site;
  probe_site entry;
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

absl::StatusOr<HitCosts> Calibrate(Programs& programs, bool with_uretprobes) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> self,
                   Module::Open("/proc/self/exe", "the tracer"));
  const auto flags = static_cast<uint16_t>(with_uretprobes ? SITE_HAS_URETPROBE : 0);
  std::array<Stub, 4> stubs = {{
      {tracer_emulated_and_ret, true, {.every = 1}},
      {tracer_stepped_and_ret, true, {.every = 1}},
      {tracer_emulated_and_uretprobe, !with_uretprobes, {.every = 1, .flags = flags}},
      {tracer_emulated_only, false, {.every = UINT32_MAX, .flags = SITE_MAY_SKIP_FRAME}},
  }};
  std::vector<EncodedSite> sites;
  for (Stub& stub : stubs) {
    const uint64_t address = reinterpret_cast<uintptr_t>(stub.function) - LoadBias();
    stub.entry.function = CALIBRATION_FUNCTION;
    stub.entry.actions = SITE_ENTER;
    sites.push_back({{self.get(), address}, stub.entry});
    if (!stub.has_ret_site) continue;
    sites.push_back({{self.get(), address + kRetOffset},
                     {.function = CALIBRATION_FUNCTION, .actions = SITE_RETURN}});
  }
  programs.accounts()[CALIBRATION_FUNCTION] = {.limit_ns = UINT64_MAX, .tickets = 1};
  ASSIGN_OR_RETURN(const SiteList list, programs.Define(sites));
  const std::vector<absl::StatusOr<LinkGroupId>> links = programs.Attach({getpid()}, {list});
  ASSIGN_OR_RETURN(const LinkGroupId link, links[0]);
  RETURN_IF_ERROR(programs.AddProcess(getpid()));
  // On a thread that takes its state with it.
  std::thread([&] {
    programs.Begin();
    for (int round = 0; round < kRounds; ++round) {
      for (Stub& stub : stubs) stub.rounds.push_back(TimeRound(programs, stub.function));
    }
    programs.Pause();
  }).join();
  programs.RemoveProcess(getpid());
  programs.Detach({link});
  const HitCosts costs{Median(stubs[0].rounds), Median(stubs[1].rounds), Median(stubs[2].rounds),
                       Median(stubs[3].rounds).total_ns};
  programs.control().emulated_hit_ns = costs.emulated_ns;
  return costs;
}

}  // namespace tracer
