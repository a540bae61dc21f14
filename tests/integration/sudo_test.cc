// Under the real sudo, called by a user that exists only in the test's own mount namespace.
#include <sys/stat.h>

#include <filesystem>

#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr uid_t kUser = 47110;

class SudoTest : public TracingTest {
 protected:
  void SetUp() override {
    TracingTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    folder_.Write("passwd",
                  "root:x:0:0::/root:/bin/sh\ntester:x:47110:47110::/home/tester:/bin/sh\n");
    folder_.Write("group", "root:x:0:\ntester:x:47110:\nextra:x:47111:tester\n");
    folder_.Write("shadow", "root:*:1::::::\ntester:*:1::::::\n");
    chmod(folder_.Write("sudoers", "Defaults !fqdn, !syslog\ntester ALL=(ALL) NOPASSWD: ALL\n")
              .c_str(),
          0440);
    folder_.Copy(TracerPath(), "tracer");
    folder_.Copy(TargetPath("surroundings"), "app");
    std::filesystem::create_directory(home_);
    ASSERT_EQ(chown(home_.c_str(), kUser, kUser), 0);
  }

  // `sudo tracer -q OPTIONS app`, in a folder of the user's.
  Outcome SudoTracer(const Words& options) const {
    const std::string script = R"(
        for file in passwd group shadow sudoers; do mount --bind "../$file" "/etc/$file" || exit; done
        exec setpriv --reuid tester --regid tester --init-groups sudo "$@")";
    return RunProgram(
        Words{"unshare", "--mount", "sh", "-c", script, "sh", folder_ / "tracer", "-q"} + options +
            Words{folder_ / "app"},
        home_);
  }

  static uid_t OwnerOf(const std::string& path) {
    struct stat status {};
    EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
    EXPECT_EQ(status.st_gid, status.st_uid);
    return status.st_uid;
  }

  const std::string home_ = folder_ / "home";
};

TEST_F(SudoTest, TargetAndFilesAreTheUsers) {
  const Outcome outcome = SudoTracer({"--ready-file", "ready"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              StartsWith("uid 47110 47110 gid 47110 47110 home /home/tester groups 47110 47111\n"));
  EXPECT_EQ(OwnerOf(home_ + "/tracer.trace"), kUser);
  EXPECT_EQ(OwnerOf(home_ + "/ready"), kUser);
  EXPECT_EQ(TraceContent(home_ + "/tracer.trace").Of("main").calls, 1);
}

TEST_F(SudoTest, FlagKeepsRootForTheTargetOnly) {
  EXPECT_THAT(SudoTracer({"--as-root"}).out, StartsWith("uid 0 0 gid 0 0 home /root"));
  EXPECT_EQ(OwnerOf(home_ + "/tracer.trace"), kUser);
}

TEST_F(SudoTest, SetuidProgramsKeepTheirPrivilege) {
  ASSERT_EQ(chmod((folder_ / "app").c_str(), 04755), 0);
  EXPECT_THAT(SudoTracer({}).out, StartsWith("uid 47110 0 "));
}

TEST_F(SudoTest, RootWritesNothingThatTheUserCouldNot) {
  const std::string guarded = folder_.Write("guarded", "precious");
  const std::string roots = folder_.Write("home/roots", "precious");
  std::filesystem::create_symlink(guarded, home_ + "/symbolic");
  std::filesystem::create_symlink(folder_ / "new", home_ + "/dangling");
  std::filesystem::create_hard_link(guarded, home_ + "/hard");
  std::filesystem::create_directory_symlink(folder_.path(), home_ + "/folder");
  for (const char* option : {"-o", "--ready-file"}) {
    for (const char* path : {"symbolic", "dangling", "hard", "roots", "folder/guarded", "../new"}) {
      const Outcome outcome = SudoTracer({option, path});
      EXPECT_EQ(outcome.exit_code, 125) << path;
      EXPECT_THAT(outcome.err, HasSubstr("choose another path"));
    }
  }
  EXPECT_EQ(ContentOf(guarded), "precious");
  EXPECT_EQ(ContentOf(roots), "precious");
  EXPECT_FALSE(Exists(folder_ / "new"));
}

}  // namespace
}  // namespace tracer::test
