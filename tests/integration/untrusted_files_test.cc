// Files and paths that a target chooses, and that `tracer` then opens as root.
#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

// Tells whether anyone has opened a file.
class OpenWatch {
 public:
  explicit OpenWatch(const std::string& path) {
    EXPECT_GE(inotify_add_watch(events_.get(), path.c_str(), IN_OPEN), 0) << path;
  }

  bool WasOpened() const {
    std::array<char, 4096> event{};
    return read(events_.get(), event.data(), event.size()) > 0;
  }

 private:
  const UniqueFd events_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
};

class UntrustedFilesTest : public TracingTest {
 protected:
  // In the folder, with that target as $0.
  void Shell(const std::string& script, const std::string& target = "nested.debug") const {
    const Outcome outcome = RunProgram({"sh", "-ec", script, TargetPath(target)}, folder_.path());
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  }

  // Makes `app`, stripped, with a link to `app.debug`. That file is moved to `real.debug`.
  void Strip(const std::string& target) const {
    Shell(R"(objcopy --only-keep-debug "$0" app.debug
             objcopy -S --add-gnu-debuglink=app.debug "$0" app; mv app.debug real.debug)",
          target);
  }

  // `trap` becomes a FIFO, and then a device like /dev/null. Nothing that reads `app` may open it.
  void ExpectTrapIsNotOpened(const std::string& function = "main") const {
    for (const char* make : {"mkfifo trap", "mknod trap c 1 3"}) {
      SCOPED_TRACE(make);
      Shell(absl::StrCat("rm -f trap; ", make));
      const OpenWatch watch(folder_ / "trap");
      Output({"--args", "./app"});
      Output({"list", "./app"});
      Output({"paths", "-f", function, "./app"});
      EXPECT_FALSE(watch.WasOpened());
    }
  }

  // Makes `app`, whose DWARF has its names in the file `common`.
  void MoveToCommonFile() const {
    Shell(R"(cp "$0" app; cp "$0" twin; dwz -m common -M "$PWD/common" app twin)",
          "arguments.gcc-O2");
  }
};

TEST_F(UntrustedFilesTest, DebuglinkToAFifoOrDevice) {
  Strip("nested.debug");
  Shell("ln -s trap app.debug");
  ExpectTrapIsNotOpened("sub_*");
}

TEST_F(UntrustedFilesTest, LinkToCommonDwarf) {
  MoveToCommonFile();
  Output({"--exact", "--args", "-f", "handle", "./app"});
  const std::string with_common = Output({"report", "--view=slowest"});
  EXPECT_THAT(with_common, HasSubstr("request=13"));
  Shell("rm common; ln -s trap common");
  ExpectTrapIsNotOpened();
}

TEST_F(UntrustedFilesTest, SplitDwarfFile) {
  Shell(absl::StrCat("gcc -O2 -g -gsplit-dwarf -o app ", SOURCE_FOLDER "/tests/targets/nested.c; ",
                     "ln -sf trap *.dwo"));
  ExpectTrapIsNotOpened();
}

TEST_F(UntrustedFilesTest, LinksResolveInsideTheTargetsRoot) {
  Strip("puppet.static");
  Shell("mkdir root; mv app root");
  const auto finds_names = [this] {
    const auto puppet = StartPuppet({"chroot", folder_ / "root", "/app"});
    return Record(PidOption(puppet->pid()) + Words{"-d", "1ms", "-f", "forker"}, {}).exit_code == 0;
  };
  const OpenWatch outside(folder_ / "real.debug");
  for (const std::string& link : Words{folder_ / "real.debug", "../real.debug"}) {
    Shell("ln -sf " + link + " root/app.debug");
    EXPECT_FALSE(finds_names()) << link;
  }
  EXPECT_FALSE(outside.WasOpened());
  Shell("cp real.debug root/inner.debug; ln -sf /inner.debug root/app.debug");
  EXPECT_TRUE(finds_names());
}

TEST_F(UntrustedFilesTest, PerfMapMustBelongToTheProcessOrRoot) {
  // The build itself may be in the /tmp that is about to be hidden.
  folder_.Copy(TracerPath(), "tracer");
  folder_.Copy(TargetPath("workload"), "workload");
  // The command runs as the user 65534. It waits for the map to be made, and then adds to it.
  for (const auto& [owner, is_used] : {std::pair{65534, true}, {0, true}, {4242, false}}) {
    SCOPED_TRACE(owner);
    const std::string script = absl::StrCat("umask 0; touch /tmp/perf-$$.map; chown ", owner,
                                            R"( /tmp/perf-$$.map; exec "$@")");
    // A /tmp of its own is not sticky, so the program may write to the file of any owner.
    const Outcome outcome = RunProgram(
        Words{"unshare", "--mount", "sh", "-ec",
              R"(cd "$0"; mount -t tmpfs -o mode=777 none /tmp; exec "$@")", folder_.path(),
              "./tracer", "--as-root", "-o", "/tmp/trace", "sh", "-c", script, "sh"} +
        AsNobody({"./workload", "jit", "1"}));
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    EXPECT_EQ(absl::StrContains(outcome.err, "made at run time"), is_used) << outcome.err;
    EXPECT_EQ(absl::StrContains(outcome.err, ".map is not used"), !is_used) << outcome.err;
  }
}

TEST_F(UntrustedFilesTest, FilesThatAreTruncatedDuringTheRecording) {
  Strip("puppet");
  Shell("mv real.debug app.debug");
  const std::string library = folder_.Copy(TargetPath("libsample.so"), "plugin.so");
  const auto puppet = StartPuppet({folder_ / "app", library});
  const auto tracer =
      Attach(PidOption(puppet->pid()) + Words{"-f", "work", "-f", "library_helper"});
  Order(*puppet, "call");
  for (const char* name : {"app.debug", "plugin.so"})
    std::filesystem::resize_file(folder_ / name, 0);
  Order(*puppet, "work");
  EXPECT_EQ(Stop(*tracer).Calls(), (Counts{{"library_helper", 7}, {"work", 100}}));
}

}  // namespace
}  // namespace tracer::test
