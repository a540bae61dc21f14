// Functions whose names alone do not tell them apart, or are hard to print.
#include <cstdio>
#include <map>
#include <string>

#include "target.h"

int total;
void CallOtherWorker();

extern "C" {
static KEPT void worker() { total += 1; }
KEPT void original() { total += 2; }
void alias() noexcept __attribute__((alias("original")));
KEPT void twin_one() { total += 3; }
KEPT void twin_two() { total += 3; }
}

namespace shapes {
KEPT void Add(int amount) { total += amount; }
KEPT void Add(double amount) { total -= static_cast<int>(amount); }

template <typename Value>
KEPT void Store(const Value& /*value*/) {
  total += sizeof(Value);
}
}  // namespace shapes

int main() {
  for (int i = 0; i < 2; ++i) worker();
  for (int i = 0; i < 3; ++i) CallOtherWorker();
  original();
  alias();
  twin_one();
  twin_two();
  shapes::Add(1);
  for (int i = 0; i < 4; ++i) shapes::Add(1.0);
  shapes::Store(std::map<std::string, std::map<std::string, int>>());
  std::printf("%d\n", total);
}
