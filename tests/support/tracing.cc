#include "tests/support/tracing.h"

#include <sched.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "binary/demangle.h"
#include "probes/features.h"
#include "tests/support/agreement.h"
#include "tracefile/reader.h"

namespace tracer::test {
namespace {

// The exact counts of the tests' own code. Those of system libraries vary from run to run.
Counts RepeatableCalls(const TraceContent& trace) {
  Counts counts;
  for (FunctionId id = 0; id < trace.profile().functions.size(); ++id) {
    const FunctionInfo& function = trace.profile().functions[id];
    const Figures& figures = trace.figures().functions[id];
    if (!function.unprobed && figures.calls_quality == Quality::kExact &&
        !trace.profile().modules[function.module].path.starts_with("/usr/lib/")) {
      counts[trace.NameOf(id)] += figures.calls;
    }
  }
  return counts;
}

}  // namespace

TraceContent::TraceContent(const std::string& path) {
  const auto keep = [this](const Profile& /*profile*/, absl::Span<const Call> calls) {
    calls_.insert(calls_.end(), calls.begin(), calls.end());
    return absl::OkStatus();
  };
  absl::StatusOr<tracer::Trace> trace = ReadTrace(path, keep);
  EXPECT_EQ(trace.ok() ? trace->damage : trace.status(), absl::OkStatus());
  if (trace.ok()) profile_ = std::move(trace->profile);
  ExpectFiguresAgree(profile_);
  figures_ = ComputeFigures(profile_);
  std::ranges::stable_sort(calls_, {}, &Call::start_ns);
}

std::string TraceContent::NameOf(FunctionId id) const {
  return WithoutParameters(profile_.functions[id].name);
}

Counts TraceContent::Calls() const {
  Counts counts;
  for (FunctionId id = 0; id < figures_.functions.size(); ++id) {
    if (const uint64_t calls = figures_.functions[id].calls; calls > 0) counts[NameOf(id)] += calls;
  }
  return counts;
}

Counts TraceContent::Edges() const {
  Counts counts;
  for (const Edge& edge : figures_.edges)
    counts[NameOf(edge.caller) + ">" + NameOf(edge.callee)] += edge.calls;
  return counts;
}

Figures TraceContent::Of(const std::string& name) const {
  std::vector<Figures> found;
  for (FunctionId id = 0; id < figures_.functions.size(); ++id) {
    if (NameOf(id) == name && !profile_.functions[id].unprobed)
      found.push_back(figures_.functions[id]);
  }
  EXPECT_EQ(found.size(), 1) << "functions named " << name;
  return found.empty() ? Figures{} : found[0];
}

void TraceContent::ExpectExactTimes(const Words& lower_bounds) const {
  EXPECT_TRUE(profile_.run.complete);
  EXPECT_EQ(profile_.losses.total(), 0);
  for (FunctionId id = 0; id < figures_.functions.size(); ++id) {
    const Figures& function = figures_.functions[id];
    EXPECT_EQ(function.timed_calls, function.calls) << NameOf(id);
    if (profile_.functions[id].unprobed) continue;
    const bool bound = std::ranges::count(lower_bounds, NameOf(id)) > 0;
    EXPECT_EQ(function.inclusive.quality, bound ? Quality::kLowerBound : Quality::kExact)
        << NameOf(id);
  }
  uint64_t roots_ns = 0;
  for (const Call& call : calls_) roots_ns += call.depth == 1 ? call.inclusive_ns : 0;
  EXPECT_EQ(figures_.total_ns, roots_ns);
}

void TraceContent::ExpectCallsOrLowerBounds(const Counts& truth) const {
  std::map<std::string, Figures> by_name;
  for (FunctionId id = 0; id < figures_.functions.size(); ++id) {
    if (!profile_.functions[id].unprobed) by_name[NameOf(id)].Add(figures_.functions[id]);
  }
  for (const auto& [name, calls] : truth) {
    const Figures& seen = by_name[name];
    if (seen.calls_quality == Quality::kLowerBound) {
      EXPECT_LE(seen.calls, calls) << name;
    } else {
      EXPECT_EQ(seen.calls, calls) << name;
    }
  }
}

bool TraceContent::HasThrottled() const {
  return std::ranges::any_of(profile_.functions, [](const FunctionInfo& function) {
    return function.throttled_at_ns.has_value();
  });
}

void TracingTest::SetUp() {
  const absl::Status ready = BestLinkKind().status();
  if (ready.ok()) return;
  ASSERT_EQ(std::getenv("CI"), nullptr) << ready;
  GTEST_SKIP() << ready;
}

Words TracingTest::RecordCommand(const Words& options, const Words& command) const {
  Words mode = exact_ ? Words{"--exact"} : Words();
  if (has_kernel_probes_) mode.emplace_back("--probes=kernel");
  return Words{TracerPath(), "record", "-o", TracePath()} + mode + options + Words{"--"} + command;
}

Outcome TracingTest::Record(const Words& options, const Words& command) const {
  ExpectFiguresOfTracesAgree();  // Before this recording replaces one.
  return RunProgram(RecordCommand(options, command), folder_.path());
}

void TracingTest::ExpectFiguresOfTracesAgree() const {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder_.path(), error), end;
       entry != end; entry.increment(error)) {
    if (entry->path().extension() != ".trace" || !entry->is_regular_file(error)) continue;
    SCOPED_TRACE(entry->path());
    if (const auto trace = ReadTrace(entry->path()); trace.ok()) ExpectFiguresAgree(trace->profile);
  }
}

Outcome TracingTest::Tracer(const Words& words) const {
  return RunProgram(Words{TracerPath()} + words, folder_.path());
}

std::string TracingTest::Output(const Words& words) const {
  const Outcome outcome = Tracer(words);
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  return outcome.out;
}

Json TracingTest::JsonOutput(const Words& words) const {
  return Json::parse(Output(words + Words{"--format=json"}));
}

Words TracingTest::WithReadyFile(const Words& options, const Words& command) const {
  std::filesystem::remove(folder_ / "ready");
  return RecordCommand(options + Words{"--ready-file", folder_ / "ready"}, command);
}

bool TracingTest::BecomesReady() const {
  return Eventually([this] { return Exists(folder_ / "ready"); });
}

std::unique_ptr<Process> TracingTest::Attach(const Words& options) const {
  auto tracer = std::make_unique<Process>(WithReadyFile(options));
  EXPECT_TRUE(BecomesReady()) << tracer->ErrorsSoFar();
  return tracer;
}

TraceContent TracingTest::Stop(Process& tracer) {
  kill(tracer.pid(), SIGTERM);
  traced_ = tracer.Wait();
  EXPECT_EQ(traced_.exit_code, 0) << traced_.err;
  return TraceContent(TracePath());
}

TraceContent TracingTest::Trace(const Words& options, const Words& command) {
  TraceContent trace = TraceOnce(options, command);
  if (exact_ || (!trace.HasThrottled() && trace.profile().gaps.total() == 0)) return trace;
  exact_ = true;
  TraceContent exact = TraceOnce(options, command);
  exact_ = false;
  trace.ExpectCallsOrLowerBounds(RepeatableCalls(exact));
  return exact;
}

TraceContent TracingTest::TraceOnce(const Words& options, const Words& command) {
  const Outcome untraced = RunProgram(command, folder_.path());
  traced_ = Record(options, command);
  EXPECT_EQ(traced_.exit_code, untraced.exit_code) << traced_.err;
  EXPECT_EQ(traced_.out, untraced.out);
  return TraceContent(TracePath());
}

void Order(const Process& puppet, const std::string& order) {
  const size_t before = puppet.OutputSoFar().size();
  puppet.Type(order + "\n");
  ASSERT_TRUE(Eventually([&] {
    return puppet.OutputSoFar().substr(before).ends_with(order + "\n");
  })) << order;
}

std::unique_ptr<Process> StartPuppet(const Words& command) {
  auto puppet = std::make_unique<Process>(command);
  Order(*puppet, "hello");
  return puppet;
}

Words PidOption(pid_t pid) { return {"-p", std::to_string(pid)}; }

Words EveryBuild(const Words& more) {
  return Words{"gcc-O0", "gcc-O2", "clang-O0", "clang-O2"} + more;
}

bool HasSessionLinks() {
  return BestLinkKind().value_or(LinkKind::kPerfEvent) == LinkKind::kSession;
}

// The guests have the taskset of BusyBox, which takes no long options.
Words OnThisCpu() { return {"taskset", "-c", std::to_string(sched_getcpu())}; }

Words AsNobody(const Words& command) {
  return Words{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"} + command;
}

std::string TestName(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(
      name, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

void ExpectError(const Outcome& outcome, int exit_code, const Words& parts) {
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.err;
  EXPECT_THAT(outcome.err, testing::MatchesRegex("tracer: [^\n]*\n"));
  for (const std::string& part : parts) EXPECT_THAT(outcome.err, testing::HasSubstr(part));
}

}  // namespace tracer::test
