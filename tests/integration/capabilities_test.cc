// Tracing with a few capabilities in place of root.
#include <sys/stat.h>

#include <filesystem>

#include "probes/features.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class CapabilitiesTest : public TracingTest {
 protected:
  CapabilitiesTest() { chmod(folder_.path().c_str(), 0777); }

  // Runs a copy of the tracer, as nobody, that has these and the two it always needs.
  Outcome RunWith(const std::string& more, const Words& arguments) const {
    const std::string perf = BestLinkKind().value() == LinkKind::kPerfEvent ? ",cap_sys_admin" : "";
    EXPECT_EQ(RunProgram({"setcap", "cap_bpf,cap_perfmon" + perf + more + "+ep", tracer_}).err, "");
    return RunProgram(AsNobody(Words{tracer_} + arguments), folder_.path());
  }

  const std::string tracer_ = folder_.Copy(TracerPath(), "tracer");
  const std::string puppet_ = folder_.Copy(TargetPath("puppet"), "puppet");
};

TEST_F(CapabilitiesTest, TwoSufficeForACommandAndAllItStarts) {
  const Outcome outcome =
      RunWith("", {"--exact", "-f", "work", puppet_, "fork", "spawn", "exec", "work"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Of("work").calls, 210);
  trace.ExpectExactTimes();
  EXPECT_THAT(RunWith("", {"-q", "-m", "grep", "grep", "CapEff", "/proc/self/status"}).out,
              HasSubstr("\t0000000000000000"));
}

TEST_F(CapabilitiesTest, SetuidProgramsNeverLoseTheirPrivilege) {
  const std::string setuid = folder_.Copy(TargetPath("surroundings"), "setuid");
  chmod(setuid.c_str(), 04755);
  const std::string untraced = RunProgram(AsNobody({setuid})).out;
  EXPECT_EQ(RunWith("", {"env", setuid}).out, untraced);
  ExpectError(RunWith("", {setuid}), 125, {"would lose", "CAP_SYS_PTRACE"});
  EXPECT_EQ(RunWith(",cap_sys_ptrace", {"env", setuid}).out, untraced);
  EXPECT_EQ(TraceContent(TracePath()).Of("main").calls, 1);
}

TEST_F(CapabilitiesTest, AnotherUsersProcessAndItsDeletedLibrary) {
  const std::string library = folder_.Copy(TargetPath("libsample.so"), "libgone.so");
  const auto puppet = StartPuppet({puppet_, library});
  std::filesystem::remove(library);
  const Words attach = PidOption(puppet->pid()) + Words{"-d", "1ms", "-q", "-f", "library_helper"};
  ExpectError(RunWith("", attach), 125, {"CAP_SYS_PTRACE"});
  EXPECT_THAT(RunWith(",cap_sys_ptrace", attach).err, HasSubstr("CAP_CHECKPOINT_RESTORE"));
  EXPECT_THAT(RunWith(",cap_sys_ptrace,cap_checkpoint_restore", attach).err,
              HasSubstr("CAP_DAC_READ_SEARCH"));
  const Outcome outcome =
      RunWith(",cap_sys_ptrace,cap_dac_read_search,cap_checkpoint_restore", attach);
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
}

TEST_F(CapabilitiesTest, TheyOpenNoFileWhoseTextIsShown) {
  const std::string source =
      folder_.Write("app.c", "int main(void) { return 0; } // For root alone.\n");
  ASSERT_EQ(RunProgram({"gcc", "-g", "-o", "app", source}, folder_.path()).err, "");
  const auto show_source = [this] {
    const Outcome outcome = RunWith(",cap_dac_read_search", {"paths", "-f", "main", "./app"});
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    return outcome.out;
  };
  EXPECT_THAT(show_source(), HasSubstr("For root alone"));
  chmod(source.c_str(), 0600);
  EXPECT_THAT(show_source(), testing::Not(HasSubstr("For root alone")));
  ExpectError(RunWith(",cap_dac_read_search", {"run", source}), 2, {"Permission denied"});
}

TEST_F(CapabilitiesTest, DoctorNamesThem) {
  const Outcome outcome = RunWith("", {"doctor"});
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out, HasSubstr("CAP_BPF and CAP_PERFMON"));
  EXPECT_THAT(outcome.out, HasSubstr("lacks CAP_SYS_PTRACE"));
}

TEST_F(CapabilitiesTest, TheMissingOneIsNamed) {
  RunProgram({"setcap", "cap_bpf+ep", tracer_});
  ExpectError(RunProgram(AsNobody({tracer_, puppet_})), 125, {"grant CAP_PERFMON"});
}

TEST_F(CapabilitiesTest, NoneCountsInAUserNamespace) {
  for (const char* mapping : {"--map-root-user", "--map-user=1000"}) {
    ExpectError(RunProgram({"unshare", mapping, tracer_, puppet_}), 125,
                {"user namespace", "outside"});
    const Outcome doctor = RunProgram({"unshare", mapping, tracer_, "doctor", "--format=json"});
    EXPECT_EQ(doctor.exit_code, 1);
    EXPECT_THAT(doctor.out, HasSubstr("user namespace"));
    EXPECT_THAT(doctor.out, testing::Not(HasSubstr("sudo")));
  }
}

}  // namespace
}  // namespace tracer::test
