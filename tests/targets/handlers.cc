// A signal arrives in a leaf. The handler walks the stack or, with THROWS, throws from within the
// C++ library.
#include <execinfo.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "target.h"

namespace {

int* volatile nowhere;

void OnFault(int number) {
#ifdef THROWS
  const std::array<int, 1> small{};
  std::printf("%d\n", small.at(number));
#else
  std::array<void*, 32> frames{};
  std::printf("%d frames after signal %d\n", backtrace(frames.data(), frames.size()), number);
  std::fflush(stdout);
  _exit(0);
#endif
}

}  // namespace

KEPT int Faults() { return *nowhere; }

int main() {
  std::signal(SIGSEGV, OnFault);
  try {
    return Faults();
  } catch (const std::out_of_range&) {
    std::puts("caught");
  }
  return 0;
}
