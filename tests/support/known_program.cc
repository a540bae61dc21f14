#include "tests/support/known_program.h"

#include <random>
#include <sstream>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace tracer::test {
namespace {

// The functions f0, f1... form a tree. Any of them may call the leaves in known_program.c.
class BodyWriter {
 public:
  explicit BodyWriter(int seed) : random_(seed) {}

  std::string Write() {
    const int count = Between(10, 24);
    std::vector<std::vector<int>> callees(count);
    std::vector<int> depths(count);
    std::string callers = "-1";
    for (int id = 1; id < count; ++id) {
      int caller = Between(0, id - 1);
      while (depths[caller] > 2) caller = Between(0, id - 1);
      callees[caller].push_back(id);
      depths[id] = depths[caller] + 1;
      absl::StrAppend(&callers, ",", caller);
    }
    // Some programs stay within the budget.
    most_hot_calls_ = 100 << Between(0, 11);
    std::string source =
        absl::StrCat("#define CALLERS ", callers, "\n#include \"known_program.c\"\n");
    for (int id = count - 1; id >= 0; --id) source += FunctionOf(id, callees[id]);
    return source;
  }

 private:
  int Between(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  std::string Act(int id) {
    const int kind = Between(0, 11);
    if (kind < 4) return absl::Substitute("SPIN($0, $1);", id, Between(100, 12000));
    if (kind < 6) return absl::Substitute("SLEEP($0, $1);", id, Between(200, 8000));
    if (kind == 6) return absl::Substitute("LOCK($0, $1);", id, Between(500, 8000));
    if (kind == 7) return absl::Substitute("WALK($0, $1);", id, 10 << Between(0, 9));
    if (kind == 8) return absl::Substitute("SLEEP_IN_HOT($0, $1);", id, Between(2000, 20000));
    const int leaf = Between(0, 2);
    return absl::Substitute("CALL_HOT($0, $1, $2);", id, leaf,
                            Between(1, most_hot_calls_ >> (3 * leaf)));
  }

  std::string FunctionOf(int id, const std::vector<int>& callees) {
    std::vector<std::string> steps;
    for (int acts = Between(0, 3); acts > 0; --acts) steps.push_back(Act(id));
    std::string tail = callees.empty() && Between(0, 2) == 0
                           ? absl::Substitute("END_IN_SLEEP($0, $1);", id, Between(500, 8000))
                           : "";
    for (const int callee : callees) {
      const int kind = Between(0, 4);
      if (kind == 0 && tail.empty()) {
        tail = absl::Substitute("f$0();", callee);
      } else {
        steps.push_back(absl::Substitute(kind == 1 ? "BY_POINTER(f$0, $1);" : "REPEAT(f$0, $1);",
                                         callee, Between(1, 3)));
      }
    }
    std::ranges::shuffle(steps, random_);
    std::string body = absl::Substitute("KEPT void f$0(void) { COUNT($0);", id);
    for (const std::string& step : steps) body += step;
    return body + tail + "}\n";
  }

  std::mt19937 random_;
  int most_hot_calls_ = 0;
};

}  // namespace

KnownProgram::KnownProgram(int seed, const TempFolder& folder)
    : path_(folder / absl::StrCat("known", seed)) {
  const Outcome built = RunProgram({seed % 2 == 0 ? "gcc" : "clang", "-O2", "-g", "-pthread", "-I",
                                    std::string(SOURCE_FOLDER) + "/tests/targets", "-o", path_,
                                    folder.Write("known.c", BodyWriter(seed).Write())});
  if (built.exit_code != 0) throw std::runtime_error(built.err);
}

std::map<std::string, TrueFigures> KnownProgram::TruthIn(const std::string& output) {
  std::map<std::string, TrueFigures> truth;
  std::istringstream lines(output);
  TrueFigures of;
  for (std::string name; lines >> name >> of.calls >> of.cpu >> of.blocked >> of.exclusive >>
                         of.inclusive_cpu >> of.inclusive >> of.runnable;) {
    truth[name] = of;
  }
  return truth;
}

}  // namespace tracer::test
