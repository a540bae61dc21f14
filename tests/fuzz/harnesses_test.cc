// The harnesses reach the code behind their readers, and what once failed under them does not.
#include "tests/fuzz/harnesses.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/process.h"

namespace tracer::test {
namespace {

TEST(HarnessesTest, AcceptTheirSeedsAndNoOthers) {
  const std::string released = SOURCE_FOLDER "/tests/released/v1/";
  for (const auto& [name, seed] : std::vector<std::pair<std::string, std::string>>{
           {"elf", ContentOf(TargetPath("branches.gcc-O2"))},
           {"report", ContentOf(released + "calls.json")},
           {"report", ContentOf(released + "trend.json")},
           {"session", ContentOf(released + "session.toml")},
           {"trace", ContentOf(released + "calls.trace")},
           {"trace", UnpackChunks(released + "throttled.trace")},
           {"trace", UnpackChunks(released + "paths.trace")}}) {
    for (const Harness& harness : kHarnesses) {
      EXPECT_EQ(harness.run(seed), harness.name == name) << harness.name << " on " << name;
    }
  }
}

}  // namespace
}  // namespace tracer::test
