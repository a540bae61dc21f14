// Makes pages from known profiles, for tests/web/page_test.js to use in a browser.
#include <fcntl.h>

#include "absl/strings/str_cat.h"
#include "export/html.h"
#include "tests/support/profiles.h"
#include "tests/support/tracing.h"
#include "tracefile/writer.h"

namespace tracer::test {
namespace {

constexpr const char* kMarkup = "</script><img src=x>\"&";

void WriteKnownTrace(const std::string& path, uint64_t lex_ms) {
  Profile profile = EmptyProfile();
  profile.run.command = profile.run.notes = {kMarkup};
  profile.skipped = {{kMarkup, 0, kMarkup}};
  profile.losses.ring_full = 3;
  const auto add = [&profile](ContextId parent, const char* name, uint64_t calls,
                              uint64_t inclusive_ms, uint64_t exclusive_ms) {
    const ContextId id =
        AddCallee(profile, parent, name,
                  Timed(calls, inclusive_ms * kMillisecond, exclusive_ms * kMillisecond));
    for (uint64_t i = 0; i < calls; ++i)
      profile.measured.durations[id].Add(inclusive_ms * kMillisecond / calls);
    return id;
  };
  const ContextId main = add(kRootContext, "main", 1, 50 + lex_ms, 10);
  const ContextId parse = add(main, "parse", 2, 10 + lex_ms, 10);
  add(parse, "lex", 4, lex_ms, lex_ms);
  add(main, "render", 3, 30, 30);
  profile.samples.period_ns = kMillisecond;
  profile.samples.by_line = {{.function = 2, .file = "src/lex.c", .line = 7, .count = 3}};
  TraceWriter writer(UniqueFd(creat(path.c_str(), 0600)), profile);
  const CallValues values{{{Value::Kind::kString, 0, kMarkup}}};
  writer.AddCall(
      {.inclusive_ns = 30 * kMillisecond, .context = parse, .depth = 2, .values = &values});
  writer.WriteUpdate(profile.measured, profile.samples);
}

// Of 100 ms, `serve` takes 70, and waits in `fetch` for 60 of those.
Profile ServiceProfile() {
  Profile profile = EmptyProfile();
  const ContextId main = AddCallee(profile, kRootContext, "main", Timed(1, 100 * kMillisecond, 0));
  AddCallee(profile, main, "hash", Timed(2, 30 * kMillisecond, 30 * kMillisecond));
  const ContextId serve =
      AddCallee(profile, main, "serve", Timed(2, 70 * kMillisecond, 10 * kMillisecond));
  const ContextId fetch =
      AddCallee(profile, serve, "fetch", Timed(2, 60 * kMillisecond, 60 * kMillisecond));
  profile.measured.contexts[fetch].pauses.blocked_ns = 60 * kMillisecond;
  return profile;
}

Profile TemplatesProfile() {
  Profile profile = EmptyProfile();
  for (const char* method :
       {"insert(std::string const&)", "erase(company::Key)", "operator<(int) const"}) {
    AddCallee(profile, kRootContext,
              absl::StrCat("company::storage::detail::partitioned::TreeWithAVeryLongName<company::"
                           "Key, std::vector<int> >::",
                           method),
              Timed(1, kMillisecond, kMillisecond));
  }
  return profile;
}

Profile DeepProfile() {
  constexpr uint64_t kDepth = 100;
  Profile profile = EmptyProfile();
  ContextId caller = kRootContext;
  for (uint64_t level = 0; level < kDepth; ++level) {
    caller = AddCallee(profile, caller, absl::StrCat("f", level),
                       Timed(1, (kDepth - level) * kMillisecond, kMillisecond));
  }
  return profile;
}

using PageTest = TracingTest;

TEST_F(PageTest, WorksInBrowsers) {
  const TempFolder& folder = folder_;
  Trace({"--exact"}, {TargetPath("arguments.gcc-O2")});
  folder.Copy(TracePath(), "traced");
  folder.Copy(SOURCE_FOLDER "/tests/released/v1/throttled.trace", "throttled");
  folder.Write("service", EncodeTotals(ServiceProfile()).value());
  folder.Write("templates", EncodeTotals(TemplatesProfile()).value());
  folder.Write("deep", EncodeTotals(DeepProfile()).value());
  Profile cut = ServiceProfile();
  cut.run.complete = false;
  folder.Write("cut", EncodeTotals(cut).value());
  WriteKnownTrace(folder / "old", 50);
  WriteKnownTrace(folder / "new", 100);
  Profile large = EmptyProfile();
  AddCallee(large, kRootContext, "main", Timed(1, 1, 1));
  for (int i = 0; i < 10'000; ++i)
    AddCallee(large, 0, absl::StrCat("f", i), Timed(1, 1000 + i, 1000 + i));
  folder.Write("large", EncodeTotals(large).value());
  Profile heap = EmptyProfile();
  StackTable& stacks = heap.samples.stacks.table;
  heap.functions = {{.name = "main"}, {.name = "load"}, {.name = kMarkup}};
  const StackId in_main = stacks.Add(kEmptyStack, {0});
  const StackId in_load = stacks.Add(in_main, {1});
  heap.samples.heap = {
      .runs = 1,
      .sites = {{{HeapSource::kAllocator, in_load}, {1, 3072, 3072, 3072, 1, 0, {{12, 1}}}},
                {{HeapSource::kAllocator, stacks.Add(in_main, {2})}, {9, 9216, 1024}}},
      .errors = {{{.stack = in_load}, {1, 3072}}},
      .timeline = {{0, 0, 4096}, {1000, 4096, 8192}}};
  folder.Write("heap", EncodeTotals(heap).value());
  Trend trend{.title = kMarkup, .largest_size = 40, .predicted_size = 400};
  trend.functions = {
      {.name = "sort", .time = FitGrowth({{10, 1e6}, {20, 4e6}, {40, 16e6}}, CostKind::kTime)},
      {.name = "scan", .time = FitGrowth({{10, 1e6}, {20, 2e6}, {40, 4e6}}, CostKind::kTime)}};
  for (FunctionTrend& function : trend.functions)
    function.largest_ns = function.time->points.back().cost;
  RankByPrediction(trend);
  folder.Write("trend.html", TrendAsHtml(trend, SIZE_MAX));
  const Outcome made = RunProgram({"sh", "-ec", R"(
      "$0" export old -o profile.html
      for trace in large service templates deep cut traced throttled; do
        "$0" export $trace -o $trace.html
      done
      for trace in traced throttled; do
        "$0" report $trace --limit 0 -o $trace.flat
        "$0" report $trace --limit 0 --view tree -o $trace.tree
      done
      "$0" diff old new --format html -o comparison.html || test $? = 1
      "$0" heap --trace heap --format html -o heap.html || test $? = 1
      git init -q
      for trace in old new; do
        git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m "$1"
        "$0" history add $trace
      done
      git rev-parse HEAD >guilty
      "$0" history check --commit HEAD --format json -o check.json || test $? = 1
      "$0" history log --format html -o history.html)",
                                   TracerPath(), kMarkup},
                                  folder.path());
  ASSERT_EQ(made.exit_code, 0) << made.err;
  const Outcome used = RunProgram(
      {"node", SOURCE_FOLDER "/tests/web/page_test.js", kPackages + "/web", folder.path()});
  EXPECT_EQ(used.exit_code, 0) << used.out << used.err;
}

}  // namespace
}  // namespace tracer::test
