// The harnesses reach the code behind their readers, and what once failed under them does not.
#include "tests/fuzz/harnesses.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/process.h"
#include "tests/support/python_objects.h"

namespace tracer::test {
namespace {

TEST(HarnessesTest, AcceptTheirSeedsAndNoOthers) {
  const std::string released = SOURCE_FOLDER "/tests/released/v1/";
  for (const auto& [name, seed] : std::vector<std::pair<std::string, std::string>>{
           {"elf", ContentOf(TargetPath("branches.gcc-O2"))},
           {"python", PythonText(std::u32string(U"größe")) + PythonBytes("\xd8\x01\x02")},
           {"report", ContentOf(released + "calls.json")},
           {"report", ContentOf(released + "trend.json")},
           {"session", ContentOf(released + "session.toml")},
           {"trace", ContentOf(released + "calls.trace")},
           {"trace", UnpackChunks(released + "throttled.trace")},
           {"trace", UnpackChunks(released + "paths.trace")}}) {
    for (const Harness& harness : kHarnesses) {
      const bool is_for_it = harness.name == name || (harness.name == "unwinder" && name == "elf");
      EXPECT_EQ(harness.run(seed), is_for_it) << harness.name << " on " << name;
    }
  }
}

}  // namespace
}  // namespace tracer::test
