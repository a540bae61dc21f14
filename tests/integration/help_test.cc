#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

std::string HelpOf(const std::string& command) {
  const Outcome outcome =
      RunProgram(Words{TracerPath()} + Words(absl::StrSplit(command, ' ')) + Words{"--help"});
  EXPECT_EQ(outcome.exit_code, 0) << command;
  return outcome.out;
}

TEST(HelpTest, RecordBeginsWithExamplesAndEverydayOptions) {
  const Words parts = absl::StrSplit(HelpOf("record"), "\n\n");
  ASSERT_GT(parts.size(), 8);
  EXPECT_THAT(parts[2], testing::StartsWith("Examples:\n  sudo tracer ./app"));
  EXPECT_THAT(parts[3],
              testing::AllOf(testing::StartsWith("Everyday options:\n"),
                             testing::HasSubstr("-f, --function"), testing::HasSubstr("-p, --pid"),
                             testing::Not(testing::HasSubstr("--links"))));
}

TEST(HelpTest, EveryOptionIsListed) {
  for (const auto& command : AllCommands()) {
    const std::string help = HelpOf(command->Describe().name);
    for (const Option& option : command->Options())
      EXPECT_THAT(help, testing::HasSubstr(" " + option.LongName() + " "));
  }
}

TEST(HelpTest, HistoryHasItsOwn) {
  EXPECT_THAT(HelpOf("history"),
              testing::AllOf(testing::HasSubstr("history check"), testing::HasSubstr("Examples:"),
                             testing::Not(testing::HasSubstr("advise"))));
}

}  // namespace
}  // namespace tracer::test
