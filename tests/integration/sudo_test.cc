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
    folder_.Write("passwd", "root:x:0:0::" + roots_home_ +
                                ":/bin/sh\ntester:x:47110:47110::/home/tester:/bin/sh\n");
    folder_.Write("group", "root:x:0:\ntester:x:47110:\nextra:x:47111:tester\n");
    folder_.Write("shadow", "root:*:1::::::\ntester:*:1::::::\n");
    chmod(folder_.Write("sudoers", "Defaults !fqdn, !syslog\ntester ALL=(ALL) NOPASSWD: ALL\n")
              .c_str(),
          0440);
    folder_.Copy(TracerPath(), "tracer");
    folder_.Copy(TargetPath("surroundings"), "app");
    std::filesystem::create_directory(home_);
    ASSERT_EQ(mkdir(roots_home_.c_str(), 0700), 0);
    ASSERT_EQ(chown(home_.c_str(), kUser, kUser), 0);
  }

  // `sudo WORDS`, in a folder of the user's.
  Words Sudo(const Words& words) const {
    const std::string script = R"(
        cd "$0" || exit
        for file in passwd group shadow sudoers; do mount --bind "../$file" "/etc/$file" || exit; done
        exec setpriv --reuid tester --regid tester --init-groups sudo "$@")";
    return Words{"unshare", "--mount", "sh", "-c", script, home_} + words;
  }

  Outcome SudoTracer(const Words& options) const {
    return RunProgram(Sudo(Words{folder_ / "tracer", "-q"} + options + Words{folder_ / "app"}));
  }

  // Types into the shell that `sudo WORDS` starts. $TOP is the test's folder.
  Outcome InRootShell(const Words& words, const std::string& script) const {
    Process shell(Sudo(words));
    shell.Type("TOP=" + folder_.path() + "; " + script + "\n");
    shell.CloseInput();
    return shell.Wait();
  }

  static uid_t OwnerOf(const std::string& path) {
    struct stat status {};
    EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
    EXPECT_EQ(status.st_gid, status.st_uid);
    return status.st_uid;
  }

  const std::string home_ = folder_ / "home";
  const std::string roots_home_ = folder_ / "root";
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
  EXPECT_THAT(SudoTracer({"--as-root"}).out, StartsWith("uid 0 0 gid 0 0 home " + roots_home_));
  EXPECT_EQ(OwnerOf(home_ + "/tracer.trace"), kUser);
}

TEST_F(SudoTest, RootShellWritesInItsHome) {
  const std::string trace = roots_home_ + "/tracer.trace";
  for (const std::string option : {"-q", "--as-root"}) {
    for (const bool is_typed : {true, false}) {
      const Outcome outcome =
          is_typed ? InRootShell({"-i"}, "$TOP/tracer " + option + " $TOP/app")
                   : RunProgram(Sudo({"-i", folder_ / "tracer", option, folder_ / "app"}));
      ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
      EXPECT_THAT(outcome.out, HasSubstr("uid 0 0 gid 0 0"));
      EXPECT_EQ(OwnerOf(trace), 0);
      EXPECT_EQ(TraceContent(trace).Of("main").calls, 1);
      std::filesystem::remove(trace);
    }
  }
}

TEST_F(SudoTest, RootShellIsRootEverywhereButInTheUsersFolders) {
  const Outcome outcome = InRootShell({"-s"}, "$TOP/tracer -q $TOP/app; cd ..; ./tracer -q ./app");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(OwnerOf(home_ + "/tracer.trace"), kUser);
  EXPECT_EQ(OwnerOf(TracePath()), 0);
  // A command that was given to a shell is no root shell.
  ExpectError(RunProgram(Sudo({"sh", "-c", "cd ..; ./tracer ./app"})), 125,
              {"rights of tester", "env -u SUDO_UID"});
}

TEST_F(SudoTest, SessionKeepsToOneUserWhereverItsFolderIs) {
  folder_.Write("home/s.toml", "[[step]]\nname = 'job'\nrecord = '../app; env'");
  const Outcome outcome = InRootShell({"-i"}, "$TOP/tracer run $TOP/home/s.toml");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(OwnerOf(home_ + "/tracer-out/job.trace"), 0);
  EXPECT_THAT(outcome.out, testing::Not(HasSubstr("TRACER_HAS")));
}

TEST_F(SudoTest, ReplacedFilesKeepTheirModeAndGroup) {
  constexpr gid_t kExtraGroup = 47111;
  for (const mode_t mode : {0664, 0666, 0600}) {
    for (const char* name : {"home/tracer.trace", "home/tracer.prom"}) {
      ASSERT_EQ(chown(folder_.Write(name, "old").c_str(), kUser, kExtraGroup), 0);
      chmod((folder_ / name).c_str(), mode);
    }
    ASSERT_EQ(SudoTracer({"--prometheus", "tracer.prom"}).exit_code, 0);
    for (const char* name : {"home/tracer.trace", "home/tracer.prom"}) {
      struct stat status {};
      stat((folder_ / name).c_str(), &status);
      EXPECT_NE(ContentOf(folder_ / name), "old");
      EXPECT_EQ(status.st_mode & ALLPERMS, mode) << name;
      EXPECT_EQ(status.st_gid, kExtraGroup) << name;
    }
  }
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
