// On each of three threads, a third of the calls throw through two frames. The argument is their
// number, by default 3,000.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>

#include "target.h"

std::atomic<int> caught;
std::atomic<int> cleaned;

KEPT void Clean() { ++cleaned; }

struct Guard {
  __attribute__((always_inline)) ~Guard() { Clean(); }
};

KEPT void Inner(int i) {
  if (i % 3 == 0) throw std::runtime_error("a third");
  BARRIER();
}

KEPT void Outer(int i) {
  const Guard guard;
  Inner(i);
}

KEPT void After() { BARRIER(); }

// Not traced, so After is entered as deep as the frames that were abandoned.
KEPT void Detour() {
  volatile char room[512];
  room[0] = 0;
  After();
  room[1] = room[0];
}

KEPT void Work(int calls) {
  for (int i = 0; i < calls; ++i) {
    try {
      Outer(i);
    } catch (const std::exception&) {
      ++caught;
    }
    Detour();
  }
}

KEPT void ThrowLast() { throw std::runtime_error("last"); }

int main(int argc, char** argv) {
  const int calls = argc > 1 ? std::stoi(argv[1]) : 3000;
  std::thread first(Work, calls);
  std::thread second(Work, calls);
  Work(calls);
  first.join();
  second.join();
  try {
    ThrowLast();
  } catch (const std::exception&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }
  std::printf("%d caught, %d cleaned\n", caught.load(), cleaned.load());
}
