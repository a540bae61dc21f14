// What the Debian package holds, used from where it is unpacked.
#include "cli/command.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class PackageTest : public TracingTest {
 protected:
  // With the unpacked tracer first in PATH.
  std::string Shell(const std::string& script) const {
    const Outcome outcome =
        RunProgram({"bash", "-ec", "PATH=$PWD/usr/bin:$PATH; " + script}, folder_.path());
    EXPECT_EQ(outcome.exit_code, 0) << script << outcome.err;
    return outcome.out;
  }

  void ExpectEveryOptionInTheManPage() const {
    const std::string page =
        Shell("zcat usr/share/man/man1/tracer.1.gz | groff -man -ww -Tascii -P-cbou 2>&1");
    EXPECT_THAT(page, testing::Not(HasSubstr("warning:")));
    for (const auto& command : AllCommands()) {
      const size_t section = page.find("\n   tracer " + command->Describe().name + "\n");
      ASSERT_NE(section, std::string::npos) << command->Describe().name;
      const std::string text =
          page.substr(section, page.find("\n   tracer ", section + 1) - section);
      for (const Option& option : command->Options())
        EXPECT_THAT(text, HasSubstr(option.LongName()));
    }
  }

  // Types each line with a tab at a real prompt, in a terminal of tmux.
  void ExpectCompletion(const std::string& shell, const std::string& set_up) const {
    const Words tmux = {"tmux", "-S", folder_ / (shell + ".socket")};
    RunProgram(tmux +
               Words{"new-session", "-d", "-x", "150", "-y", "50", "-c", folder_.path(), shell});
    RunProgram(tmux + Words{"send-keys", "PATH=$PWD/usr/bin:$PATH; " + set_up, "Enter"});
    for (const auto& [typed, completed] : {std::pair{"tracer adv", "tracer advise"},
                                           {"tracer history ch", "tracer history check"},
                                           {"tracer report --vi", "tracer report --view"},
                                           {"tracer report --view slo", "--view slowest"},
                                           {"tracer export --format=ppr", "--format=pprof"},
                                           {"tracer -f main --exa", "main --exact"},
                                           {"tracer report tracer.tr", "report tracer.trace"},
                                           {"tracer -q ./ap", "-q ./app"}}) {
      RunProgram(tmux + Words{"send-keys", "C-u", typed, "Tab"});
      const auto screen = [&tmux] { return RunProgram(tmux + Words{"capture-pane", "-p"}).out; };
      EXPECT_TRUE(Eventually([&, completed = completed] {
        return testing::Value(screen(), HasSubstr(completed));
      })) << shell
          << screen();
    }
    RunProgram(tmux + Words{"kill-server"});
  }
};

TEST_F(PackageTest, TracesAndBringsItsManPageAndCompletion) {
  Shell("cpack --config '" BUILD_FOLDER "/CPackConfig.cmake' -B .; dpkg -x tracer_*.deb .");
  EXPECT_THAT(Shell("dpkg --field tracer_*.deb Depends"),
              ContainsRegex("libbpf1.*libdw1.*libzydis"));
  folder_.Copy(TargetPath("nested.gcc-O2"), "app");
  EXPECT_THAT(Shell("tracer -q --exact ./app; tracer report"), ContainsRegex(" 1 .*main"));
  ExpectEveryOptionInTheManPage();
  ExpectCompletion("bash --norc", "source usr/share/bash-completion/completions/tracer");
  ExpectCompletion("zsh -f",
                   "fpath+=$PWD/usr/share/zsh/vendor-completions; autoload compinit; compinit -uD");
}

}  // namespace
}  // namespace tracer::test
