// Seeded C programs that measure their own true times.
#pragma once

#include <map>
#include <string>

#include "tests/support/process.h"

namespace tracer::test {

// Nanoseconds, but for the calls. All but the last leave out time in which the thread was runnable.
struct TrueFigures {
  double calls = 0;
  double cpu = 0;
  double blocked = 0;
  double exclusive = 0;
  double inclusive_cpu = 0;
  double inclusive = 0;
  double runnable = 0;  // Negative if it is not known.
};

class KnownProgram {
 public:
  KnownProgram(int seed, const TempFolder& folder);

  // The command, which stays on that CPU.
  Words On(int cpu) const { return {path_, std::to_string(cpu)}; }
  // By function, from what one run printed.
  static std::map<std::string, TrueFigures> TruthIn(const std::string& output);

 private:
  std::string path_;
};

}  // namespace tracer::test
