#include "binary/module.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_format.h"
#include "binary/debug_file.h"
#include "plan/planner.h"
#include "tests/support/modules.h"
#include "tests/support/process.h"

namespace tracer::test {
namespace {

std::string ErrorOfOpening(const std::string& path) {
  return std::string(Module::Open(path, path).status().message());
}

TEST(ModuleTest, AgreesWithBinutils) {
  for (const char* name : {"nested.gcc-O2", "nested.no-pie", "nested.lld"}) {
    const auto module = OpenTarget(name);
    const FunctionSymbol* function = module->symbols().FindFunction("middle");
    ASSERT_NE(function, nullptr);
    EXPECT_THAT(RunProgram({"objdump", "-dF", TargetPath(name)}).out,
                testing::HasSubstr(
                    absl::StrFormat("%016x <middle> (File Offset: %#x):", function->range.start,
                                    module->file().CodeOffset(function->range.start).value_or(0))));
    EXPECT_THAT(RunProgram({"readelf", "-n", TargetPath(name)}).out,
                testing::HasSubstr("Build ID: " + module->file().BuildId() + "\n"));
  }
}

TEST(ModuleTest, FunctionIsWhereItIsDefinedEvenIfItStartsWithInlinedCode) {
  const auto module = OpenTarget("panics");
  const SourceLine source = module->debug_info()
                                .SourceOf(module->symbols().FindFunction("turned")->range.start)
                                .value_or(SourceLine());
  EXPECT_THAT(source.file, testing::EndsWith("panics.rs"));
  EXPECT_EQ(source.line, 20);
}

TEST(ModuleTest, SaysWhatElseAFileIs) {
  using testing::HasSubstr;
  const TempFolder folder;
  EXPECT_THAT(ErrorOfOpening(folder.Write("script", "#!/bin/sh\n")), HasSubstr("is a script"));
  EXPECT_THAT(ErrorOfOpening(folder.Write("empty", "")), HasSubstr("not an ELF file"));
  EXPECT_THAT(ErrorOfOpening(folder.path()), HasSubstr("not a file"));
  EXPECT_THAT(ErrorOfOpening(folder / "missing"), HasSubstr("No such file"));
  EXPECT_THAT(ErrorOfOpening(TargetPath("exit32")), HasSubstr("32-bit"));
}

// Returns how many functions would be probed.
size_t ExpectSitesWithinFile(const std::string& bytes) {
  const TempFolder folder;
  const auto module = Module::Open(folder.Write("damaged", bytes), "damaged");
  if (!module.ok()) return 0;
  const ProbePlan plan = PlanProbes({{module->get()}}, {}, kNoLimits);
  for (const PlannedFunction& function : plan.functions) {
    EXPECT_LT((*module)->file().CodeOffset(function.entry.address).value_or(SIZE_MAX),
              bytes.size());
  }
  return plan.functions.size();
}

TEST(ModuleTest, CutOrDamagedFileNeverGivesASiteOutsideIt) {
  const std::string whole = ContentOf(TargetPath("tail_calls.gcc-O2"));
  size_t planned = 0;
  for (size_t size = 0; size < whole.size(); size += 97) {
    planned += ExpectSitesWithinFile(whole.substr(0, size));
  }
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 40; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    planned += ExpectSitesWithinFile(bytes);
  }
  EXPECT_GT(planned, 1000) << "most damage should leave something to plan";
}

TEST(ModuleTest, DamagedPackageOfSplitDwarfIsReadOrLeftOut) {
  const TempFolder folder;
  const Outcome built =
      RunProgram({"sh", "-ec", R"(clang -O2 -g -gsplit-dwarf -c "$0"; cc -o app nested.o
                                  llvm-dwp -o app.dwp nested.dwo; rm nested.dwo)",
                  SOURCE_FOLDER "/tests/targets/nested.c"},
                 folder.path());
  ASSERT_EQ(built.exit_code, 0) << built.err;
  const auto knows_middle = [&folder](const std::string& package) {
    folder.Write("app.dwp", package);
    const auto module = OpenWithDebugFile(folder / "app").value();
    const uint64_t middle = module->symbols().FindFunction("middle")->range.start;
    return module->debug_info().FunctionAt(middle).has_value();
  };
  const std::string whole = ContentOf(folder / "app.dwp");
  EXPECT_TRUE(knows_middle(whole));
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = '\xff';
    refused += knows_middle(damaged) ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, whole.size() / 2) << "most damage should leave the function to be found";
}

}  // namespace
}  // namespace tracer::test
