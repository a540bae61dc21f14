// Asking about a trace's stacks, as `export --format folded` gives them.
#pragma once

#include <regex>
#include <string>

#include "absl/strings/str_split.h"
#include "tests/support/tracing.h"

namespace tracer::test {

class StackTest : public TracingTest {
 protected:
  StackTest() { exact_ = false; }

  void RecordStacks(const Words& options, const Words& command) {
    traced_ = Record(options, command);
    ASSERT_EQ(traced_.exit_code, 0) << traced_.err;
    ReadStacks();
  }

  void ReadStacks() { folded_ = Output({"export", "--format=folded"}); }

  // Of the stacks in which the pattern occurs. Each is written as ";outer;inner;".
  double WeightOf(const std::string& pattern) const {
    const std::regex wanted(pattern);
    double weight = 0;
    for (const absl::string_view line : absl::StrSplit(folded_, '\n', absl::SkipEmpty())) {
      const size_t space = line.rfind(' ');
      if (std::regex_search(";" + std::string(line.substr(0, space)) + ";", wanted))
        weight += std::stod(std::string(line.substr(space)));
    }
    return weight;
  }

  // That samples found `part`, and nearly always as in `whole`.
  void ExpectReachedBy(const std::string& part, const std::string& whole) const {
    EXPECT_GT(WeightOf(part), 50 * kMillisecond) << folded_;
    EXPECT_GT(WeightOf(whole), 0.9 * WeightOf(part)) << folded_;
  }

  static Json FunctionNamed(const Json& report, const std::string& name) {
    for (const Json& row : report["functions"]) {
      if (row["name"] == name) return row;
    }
    ADD_FAILURE() << "no function is named " << name;
    return {};
  }

  std::string folded_;
};

}  // namespace tracer::test
