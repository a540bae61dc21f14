// Tracing a target for real, and asking about the result.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "profile/figures.h"
#include "tests/support/process.h"

namespace tracer::test {

constexpr uint64_t kMillisecond = 1'000'000;
// What scripts/test unpacks or installs there.
inline const std::string kPackages = BUILD_FOLDER "/packages";
constexpr const char* kPython = "/usr/bin/python3-dbg";

using Counts = std::map<std::string, uint64_t>;

// A trace file, read. Functions go by their names without parameters.
class TraceContent {
 public:
  explicit TraceContent(const std::string& path);

  const Profile& profile() const { return profile_; }
  const ProfileFigures& figures() const { return figures_; }

  std::string NameOf(FunctionId id) const;
  std::string NameOf(const Call& call) const {
    return NameOf(profile_.contexts[call.context].function);
  }

  // Of the functions that were called.
  Counts Calls() const;
  // "caller>callee"
  Counts Edges() const;
  // Fails the test unless exactly one function has that name.
  Figures Of(const std::string& name) const;
  uint64_t InclusiveNs(const std::string& name) const { return Of(name).inclusive.ns.value_or(0); }

  // In the order they began.
  const std::vector<Call>& calls() const { return calls_; }

  // Every call has an exact time, and exclusive times add up to the roots' inclusive time.
  // Those of `lower_bounds` must be marked as such instead.
  void ExpectExactTimes(const Words& lower_bounds = {}) const;
  // Each of these counts is either right, or no higher and marked as a lower bound.
  void ExpectCallsOrLowerBounds(const Counts& truth) const;
  bool HasThrottled() const;

 private:
  Profile profile_;
  ProfileFigures figures_;
  std::vector<Call> calls_;
};

// Skips where tracing is impossible, except in CI, where that is a failure.
class TracingTest : public testing::Test {
 protected:
  void SetUp() override;
  ~TracingTest() override { ExpectFiguresOfTracesAgree(); }

  // `tracer record --exact OPTIONS -- COMMAND`, in the test's folder. See also `exact_`.
  Words RecordCommand(const Words& options, const Words& command) const;
  Outcome Record(const Words& options, const Words& command) const;

  Words WithReadyFile(const Words& options, const Words& command = {}) const;
  bool BecomesReady() const;

  // Starts `tracer record OPTIONS`, and returns once its probes are armed.
  std::unique_ptr<Process> Attach(const Words& options) const;
  // Stops it with a signal, and expects success.
  TraceContent Stop(Process& tracer);

  // Records, and expects the output and exit status of an untraced run. What the default mode
  // throttles or arms late depends on the machine, so such a trace is checked against an exact
  // one, which is returned in its place.
  TraceContent Trace(const Words& options, const Words& command);
  // The same, but whatever was throttled.
  TraceContent TraceOnce(const Words& options, const Words& command);

  // Any command of `tracer`, in the test's folder. The second two expect success.
  Outcome Tracer(const Words& words) const;
  std::string Output(const Words& words) const;
  Json JsonOutput(const Words& words) const;

  std::string TracePath() const { return folder_ / "tracer.trace"; }

  // Of all in the test's folder that can be read.
  void ExpectFiguresOfTracesAgree() const;

  TempFolder folder_;
  Outcome traced_;
  // Some suites run a second time without --exact, as most recordings do.
  bool exact_ = std::getenv("TRACER_TEST_DEFAULT_MODE") == nullptr;
  // Likewise without patches, which a launched command otherwise gets.
  bool has_kernel_probes_ = std::getenv("TRACER_TEST_KERNEL_PROBES") != nullptr;
};

// For each build of a target: gcc and clang, with and without optimisation.
class EveryBuildTest : public TracingTest, public testing::WithParamInterface<std::string> {
 protected:
  static std::string Target(const std::string& name) { return TargetPath(name + "." + GetParam()); }
  static bool Optimised() { return !GetParam().ends_with("O0"); }
};

// Gives an order to the target `puppet`, and waits until it is done.
void Order(const Process& puppet, const std::string& order);

// A puppet that has reached its main loop.
std::unique_ptr<Process> StartPuppet(const Words& command = {TargetPath("puppet")});

Words PidOption(pid_t pid);

Words EveryBuild(const Words& more = {});

bool HasSessionLinks();

// The command, with no privileges.
Words AsNobody(const Words& command);
// Words to put before a command, to keep it on the CPU that the caller is on now.
Words OnThisCpu();

// Names a test after its parameter.
std::string TestName(const testing::TestParamInfo<std::string>& info);

// Exactly one line, with that exit status and each of those parts.
void ExpectError(const Outcome& outcome, int exit_code, const Words& parts);

}  // namespace tracer::test
