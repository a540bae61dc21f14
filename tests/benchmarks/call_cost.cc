// What one traced call costs, beside empty BPF programs on the same sites and beside bpftrace.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "probes/features.h"
#include "probes/site_encoding.h"
#include "target/modules.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {
namespace {

constexpr const char* kCallsPerRun = "40000";

struct LeafCase {
  std::string title;
  std::string function;
  Returns returns = Returns::kAuto;
  Target against_bpftrace;
};

double CostWithTracer(const std::string& program, const LeafCase& leaf, const char* probes) {
  const TempFolder folder;
  const Words command = {TracerPath(),
                         "--exact",
                         probes,
                         "-f",
                         leaf.function,
                         "--returns",
                         leaf.returns == Returns::kAuto ? "auto" : "ret",
                         program,
                         leaf.function,
                         kCallsPerRun};
  return NumberIn(Succeeded(RunProgram(command, folder.path())).out);
}

double CostWithEmptyPrograms(const std::string& program, const LeafCase& leaf) {
  const LinkKind best = BestLinkKind().value();
  ModuleCache modules({});
  const ProbePlan plan =
      PlanProbes({modules.OfFileAndLibraries(program).value()},
                 {.selection = {.functions = {leaf.function}}, .returns = leaf.returns},
                 LimitsFor(best, std::nullopt));
  const PlannedFunction& function = plan.functions.at(0);
  const LinkKind kind = function.uses_uretprobe() ? best : std::min(best, LinkKind::kMulti);
  const UniqueFd empty = LoadEmptyProgram(kind);

  Process target({program, leaf.function, kCallsPerRun});
  LinkRequest request{
      .kind = kind, .program_fd = empty.get(), .path = program, .pid = target.pid()};
  for (const EncodedSite& site : EncodeFunction(function, 0)) {
    request.file_offsets.push_back(
        site.place.module->file().CodeOffset(site.place.address).value());
    request.cookies.push_back(0);
  }
  const std::vector<UniqueFd> links = CreateLinks(request).value();
  target.CloseInput();
  return NumberIn(Succeeded(target.Wait()).out);
}

double CostWithBpftrace(const std::string& program, const LeafCase& leaf) {
  const TempFolder folder;
  const std::string script = absl::Substitute(
      "uprobe:$0:$1 { @start[tid] = nsecs; } uretprobe:$0:$1 /@start[tid]/ "
      "{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }",
      program, leaf.function);
  const Outcome outcome =
      Succeeded(RunProgram({"bpftrace", "-o", folder / "histogram", "-e", script, "-c",
                            absl::StrCat(program, " ", leaf.function, " ", kCallsPerRun)}));
  Require(absl::StrContains(ContentOf(folder / "histogram"), "@@@"), "bpftrace saw no call");
  return NumberIn(outcome.out);
}

}  // namespace

void BenchmarkCallCost() {
  const TempFolder folder;
  const std::string program = folder.Copy(TargetPath("leaves"), "leaves");
  for (const LeafCase& leaf : {
           LeafCase{"endbr64; push", "endbr_push", Returns::kAuto, {.at_most = 0.55}},
           LeafCase{"push", "push", Returns::kAuto, {.at_most = 1}},
           LeafCase{"no cheap instruction", "nothing_cheap", Returns::kAuto, {.at_most = 1}},
           LeafCase{"push, exit at ret", "push", Returns::kRetSites},
       }) {
    const std::vector<Samples> costs =
        Alternate(9, {[&] { return CostWithEmptyPrograms(program, leaf); },
                      [&] { return CostWithTracer(program, leaf, "--probes=kernel"); },
                      [&] { return CostWithBpftrace(program, leaf); },
                      [&] { return CostWithTracer(program, leaf, "--probes=patch"); }});
    PrintFigure(leaf.title + ": a call", costs[1], "ns");
    PrintFigure(leaf.title + ": to empty programs", Ratios(costs[1], costs[0]), "x",
                {.at_most = 1.2});
    PrintFigure(leaf.title + ": to bpftrace", Ratios(costs[1], costs[2]), "x",
                leaf.against_bpftrace);
    if (leaf.returns != Returns::kRetSites) continue;
    // Patches need no uretprobe, and so cost the same in a function that may throw.
    PrintFigure("patched: a call", costs[3], "ns");
    PrintFigure("patched: to a probe on ret", Ratios(costs[3], costs[1]), "x", {.at_most = 0.5});
    PrintFigure("patched: to bpftrace", Ratios(costs[3], costs[2]), "x", {.at_most = 1.2});
  }
}

}  // namespace tracer::test
