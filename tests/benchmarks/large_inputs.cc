#include "tests/benchmarks/large_inputs.h"

#include <fcntl.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/support/profiles.h"
#include "tracefile/writer.h"

namespace tracer::test {

std::string BuildLargeProgram(const TempFolder& folder, int functions) {
  std::string source = ".globl main\nmain: ret\n";
  for (int i = 0; i < functions; ++i) {
    absl::SubstituteAndAppend(&source, R"(
        .type $0, @function
        $0: push %rbx; push %rbp; mov %edi, %ebx; mov %esi, %ebp; test %edi, %edi; jz 2f
        1: call main; add %eax, %ebp; dec %ebx; jnz 1b; pop %rbp; pop %rbx; ret
        2: pop %rbp; pop %rbx; ret
        .size $0, . - $0)",
                              absl::Substitute("_ZN3app7Service8f$0Eii", 1'000'000 + i));
  }
  Succeeded(RunProgram({"gcc", folder.Write("large.s", source + "\n"), "-o", folder / "large"}));
  return folder / "large";
}

void WriteLargeTrace(const std::string& path, uint32_t callers, uint64_t all_calls) {
  Profile profile = EmptyProfile();
  profile.threads = {{7, 7, "a"}, {7, 8, "b"}, {7, 9, "c"}, {7, 10, "d"}};
  for (uint32_t id = 0; id < 11 * callers; ++id) {
    AddCallee(profile, id % 11 == 0 ? kRootContext : id / 11 * 11,
              absl::StrCat("some::function_", id, "(int)"), {});
  }
  TraceWriter writer(UniqueFd(creat(path.c_str(), 0600)), profile);
  Measurements recent;
  uint64_t now_ns = 0;
  uint64_t calls = 0;
  const auto add = [&](const Call& call) {
    ContextTally tally{.calls = 1};
    tally.AddTimed(call);
    recent.Add(call.context, profile.contexts[call.context], call.thread, tally);
    recent.durations[call.context].Add(call.inclusive_ns);
    writer.AddCall(call);
    if (++calls % (2000 * callers) == 0) writer.WriteUpdate(std::exchange(recent, {}));
  };
  for (uint32_t round = 0; calls < all_calls; ++round) {
    const uint32_t parent = round % callers * 11;
    const uint32_t thread = round / callers % 4;
    const uint64_t start_ns = now_ns;
    for (uint32_t callee = 1; callee <= 10; ++callee) {
      const uint64_t duration_ns = 1000 + calls * 7919 % 5000;
      add({now_ns + 100, duration_ns, duration_ns, parent + callee, thread, 2});
      now_ns += 100 + duration_ns;
    }
    add({start_ns, now_ns - start_ns, 1000, parent, thread, 1});
  }
  writer.WriteUpdate(recent);
}

}  // namespace tracer::test
