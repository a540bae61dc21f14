// Usage: fuzzer --harness=NAME [LIBFUZZER'S OPTIONS] FOLDER
//        fuzzer --unpack=TRACE > SEED
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "base/text.h"
#include "tests/fuzz/harnesses.h"
#include "tests/fuzz/message_mutator.h"

namespace {

const tracer::test::Harness* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's
// interface.
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  tracer::UseUtf8();
  for (absl::string_view word : absl::MakeSpan(*words, *count)) {
    if (absl::ConsumePrefix(&word, "--unpack=")) {
      std::cout << tracer::test::UnpackChunks(std::string(word)) << std::flush;
      _exit(0);
    }
    if (!absl::ConsumePrefix(&word, "--harness=")) continue;
    for (const tracer::test::Harness& harness : tracer::test::kHarnesses) {
      if (harness.name == word) chosen = &harness;
    }
  }
  if (chosen != nullptr) return 0;
  std::cerr << "give --harness=elf, report, session, trace, unwinder or python\n";
  _exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->run({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (chosen->run != tracer::test::FuzzTrace) return LLVMFuzzerMutate(data, size, max_size);
  std::minstd_rand random(seed);
  const std::string changed = tracer::test::MutateMessage({data, data + size}, random);
  return changed.copy(reinterpret_cast<char*>(data), max_size);
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
