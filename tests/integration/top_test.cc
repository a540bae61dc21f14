#include <csignal>

#include "absl/strings/str_split.h"
#include "base/json.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

// In a tmux of its own, whose shell notes the terminal's settings before and after.
class TopTest : public TracingTest {
 protected:
  ~TopTest() override { Tmux({"kill-server"}); }

  std::string Tmux(const Words& words) const {
    return RunProgram(Words{"tmux", "-u", "-f", "/dev/null", "-S", folder_ / "socket"} + words,
                      folder_.path())
        .out;
  }

  void StartOnScreen() const {
    Tmux(
        {"new-session", "-d", "-x", "100", "-y", "20", "sh", "-c",
         R"(stty -g > before; sh -c 'echo $$ > pid; exec "$0" top -i 200ms "$@"' "$0" "$@"; echo "ended $?"; read line; stty -g > after; sleep 600)",
         TracerPath(), TargetPath("stages"), "0", "1000000000", "3000000"});
    ASSERT_TRUE(Shows("% +[0-9,]+ +[0-9.]+ .s +parse")) << Tmux({"capture-pane", "-p"});
  }

  bool Shows(const std::string& pattern) const {
    return Eventually([&] {
      return testing::Value(Tmux({"capture-pane", "-p"}), testing::ContainsRegex(pattern));
    });
  }

  void ExpectRestored() const {
    EXPECT_TRUE(Eventually([this] {
      return Tmux({"display", "-p", "#{alternate_on} #{cursor_flag}"}) == "0 1\n";
    }));
    Tmux({"send-keys", "Enter"});
    EXPECT_TRUE(Eventually(
        [this] { return ContentOf(folder_ / "after") == ContentOf(folder_ / "before"); }));
  }
};

TEST_F(TopTest, SortsFiltersAndShowsCallers) {
  StartOnScreen();
  EXPECT_TRUE(Shows("overhead [0-9.]+%"));
  Tmux({"send-keys", "n"});
  EXPECT_TRUE(Shows("by name.* check .* order .* parse .* render "));
  Tmux({"send-keys", "/", "PARS", "Enter"});
  EXPECT_TRUE(Shows("Module\n[^\n]* parse [^\n]*\n\n"));
  Tmux({"send-keys", "Enter"});
  EXPECT_TRUE(Shows("caller [^\n]* main\nitself [^\n]* parse\n"));
  Tmux({"send-keys", "Up", "Enter"});
  EXPECT_TRUE(Shows("itself [^\n]* main\n.*callee [^\n]* render\n"));
  Tmux({"resize-window", "-x", "40", "-y", "6"});
  EXPECT_TRUE(Shows("^([^\n]*\n){5}Around[^\n]*q: quit\n$"));
  Tmux({"send-keys", "q"});
  EXPECT_TRUE(Shows("ended 0"));
  ExpectRestored();
  EXPECT_FALSE(Exists(TracePath()));
}

TEST_F(TopTest, TerminalIsRestoredEvenAfterKill9) {
  StartOnScreen();
  const pid_t tracer = std::stoi(ContentOf(folder_ / "pid"));
  const pid_t target = ChildOf(tracer, "stages");
  kill(tracer, SIGKILL);
  ExpectRestored();
  kill(target, SIGKILL);
}

TEST_F(TopTest, WithNoTerminalItPrintsIntervalsThatAddUp) {
  const Words command = {"sh", "-c", "echo output; exec " + TargetPath("workload") + " periodic"};
  uint64_t calls = 0;
  size_t intervals = 0;
  for (const absl::string_view line :
       absl::StrSplit(Output(Words{"top", "--exact", "--format=json", "-i", "100ms"} + command),
                      '\n', absl::SkipEmpty())) {
    ++intervals;
    const Json interval = Json::parse(line);
    for (const Json& function : interval["functions"])
      calls += function["name"] == "periodic" ? function["calls"].get<uint64_t>() : 0;
  }
  EXPECT_GT(intervals, 1);
  EXPECT_EQ(calls, 1600);
  EXPECT_THAT(Output(Words{"top"} + command),
              testing::ContainsRegex("Calls/s +p99 +Function.* periodic "));
}

}  // namespace
}  // namespace tracer::test
