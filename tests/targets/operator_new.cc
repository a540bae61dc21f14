// Uses `new` and `delete` in the way that its argument names.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <vector>

namespace {

template <typename Value>
[[gnu::always_inline]] inline Value Opaque(Value value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

struct alignas(128) Wide {
  char bytes[256];  // NOLINT(modernize-avoid-c-arrays)
};

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of them in Opaque.
// 4 blocks of 400 bytes in all.
[[gnu::noinline]] void EveryForm() {
  delete Opaque(new long);
  delete[] Opaque(new char[100]);
  delete[] Opaque(new (std::nothrow) int[9]);
  delete Opaque(new Wide);
  Opaque(0);
}

[[gnu::noinline]] void AskTooMuch() {
  try {
    delete[] Opaque(new char[Opaque(size_t{1} << 60)]);
  } catch (const std::bad_alloc&) {
    std::puts("refused");
  }
}

// NOLINTBEGIN(clang-analyzer-unix.MismatchedDeallocator): that is the point.
[[gnu::noinline]] void FreeWhatNewMade() {
  std::free(Opaque(new long));
  Opaque(0);
}

[[gnu::noinline]] void DeleteArrayAsOne() {
  delete Opaque(new char[10]);
  Opaque(0);
}
// NOLINTEND(clang-analyzer-unix.MismatchedDeallocator)
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

// An index of words, as in many programs that spend much of their time in the allocator.
[[gnu::noinline]] size_t BuildIndex(unsigned round) {
  std::map<std::string, std::vector<std::unique_ptr<unsigned>>> index;
  for (unsigned i = 0; i < 4000; ++i) {
    const std::string word =
        "a word that is long enough " + std::to_string((i * 7919 + round) % 997);
    index[word].push_back(std::make_unique<unsigned>(i));
  }
  return index.size();
}

}  // namespace

int main(int count, char** arguments) {
  const std::string mode = count > 1 ? arguments[1] : "";
  if (mode == "forms") {
    for (int i = 0; i < 10; ++i) EveryForm();
    AskTooMuch();
  } else if (mode == "mismatch") {
    FreeWhatNewMade();
    DeleteArrayAsOne();
  } else {
    size_t words = 0;
    for (unsigned round = std::strtoul(mode.c_str(), nullptr, 10); round > 0; --round)
      words += BuildIndex(round);
    std::printf("%zu\n", words);
  }
}
