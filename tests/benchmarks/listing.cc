// How long `tracer list` takes for a program with 100,000 functions.
#include "absl/strings/match.h"
#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {

void BenchmarkListing() {
  // Each has a loop, a call and two exits, in 16 instructions.
  std::string source = ".globl main\nmain: ret\n";
  for (int i = 0; i < 100'000; ++i) {
    absl::SubstituteAndAppend(&source, R"(
        .type $0, @function
        $0: push %rbx; push %rbp; mov %edi, %ebx; mov %esi, %ebp; test %edi, %edi; jz 2f
        1: call main; add %eax, %ebp; dec %ebx; jnz 1b; pop %rbp; pop %rbx; ret
        2: pop %rbp; pop %rbx; ret
        .size $0, . - $0)",
                              absl::Substitute("_ZN3app7Service8f$0Eii", 1'000'000 + i));
  }
  const TempFolder folder;
  Succeeded(RunProgram({"gcc", folder.Write("large.s", source + "\n"), "-o", folder / "large"}));

  for (const auto& [glob, expected] :
       {std::pair("app::*", "100,000 functions"), {"*f100001?", "10 functions"}}) {
    Samples seconds;
    Samples megabytes;
    for (int round = 0; round < 5; ++round) {
      const absl::Time start = absl::Now();
      const Outcome outcome =
          Succeeded(RunProgram({TracerPath(), "list", "-f", glob, folder / "large"}));
      seconds.push_back(SecondsSince(start));
      megabytes.push_back(static_cast<double>(outcome.peak_memory_bytes) / 1e6);
      Require(absl::StrContains(outcome.out, expected), "the list is wrong");
    }
    PrintFigure(std::string(expected) + " selected: time", seconds, "s", {.at_most = 2});
    PrintFigure(std::string(expected) + " selected: memory", megabytes, "MB", {.at_most = 500});
  }
}

}  // namespace tracer::test
