// On each of three threads, a third of 3,000 calls throw through two frames.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <stdexcept>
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

KEPT void Work() {
  for (int i = 0; i < 3000; ++i) {
    try {
      Outer(i);
    } catch (const std::exception&) {
      ++caught;
    }
    Detour();
  }
}

KEPT void ThrowLast() { throw std::runtime_error("last"); }

int main() {
  std::thread first(Work);
  std::thread second(Work);
  Work();
  first.join();
  second.join();
  try {
    ThrowLast();
  } catch (const std::exception&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }
  std::printf("%d caught, %d cleaned\n", caught.load(), cleaned.load());
}
