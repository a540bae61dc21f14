// `tracer heap` on programs whose figures follow from their code.
#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "target/proc.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

bool HasFrame(const Json& stack, const std::string& name) {
  return std::ranges::any_of(stack, [&name](const Json& frame) {
    return frame == name || absl::StrContains(frame.get<std::string>(), "::" + name);
  });
}

// Over the rows with that function on their stack.
double SumUnder(const Json& rows, const std::string& function, const char* figure) {
  double sum = 0;
  for (const Json& row : rows)
    sum += HasFrame(row["stack"], function) ? row[figure].get<double>() : 0;
  return sum;
}

// "kind count bytes in function"
Words ErrorsIn(const Json& heap) {
  Words errors;
  for (const Json& error : heap["errors"]) {
    errors.push_back(absl::StrCat(error["indirect"] == true ? "indirect " : "",
                                  error["kind"].get<std::string>(), " ", error["count"].dump(), " ",
                                  error["bytes"].dump(), " in ",
                                  error["stack"].back().get<std::string>()));
  }
  return errors;
}

class HeapTest : public TracingTest {
 protected:
  static Words Program(const Words& modes) { return Words{TargetPath("heap.glibc")} + modes; }

  Json Heap(const Words& options, const Words& command, int exit_code = 0) {
    traced_ = Tracer(Words{"heap", "--format=json"} + options + command);
    EXPECT_EQ(traced_.exit_code, exit_code) << traced_.err << traced_.out;
    return Json::parse(traced_.out);
  }

  static void ExpectKnownFigures(const Json& heap) {
    const auto figures = [&heap](const std::string& function) {
      std::vector<double> all;
      for (const char* figure : {"allocations", "bytes", "peak_bytes", "live_bytes"})
        all.push_back(SumUnder(heap["sites"], function, figure));
      return all;
    };
    EXPECT_EQ(heap["totals"]["quality"], "exact");
    EXPECT_THAT(figures("load"), ElementsAre(50, 204800, 204800, 204800));
    EXPECT_THAT(figures("churn"), ElementsAre(1000, 64000, 0, 0));
    EXPECT_THAT(figures("spike"), ElementsAre(10, 1000000, 1000000, 0));
    EXPECT_THAT(figures("every_function"), ElementsAre(8, 1000, 0, 0));
    EXPECT_EQ(SumUnder(heap["sites"], "churn", "temporary"), 1000);
    EXPECT_EQ(SumUnder(heap["sites"], "spike", "temporary"), 0);
  }
};

class AllocatorTest : public HeapTest, public testing::WithParamInterface<std::string> {
 protected:
  static Words Program(const Words& modes) {
    return Words{TargetPath("heap." + GetParam())} + modes;
  }
};
INSTANTIATE_TEST_SUITE_P(, AllocatorTest,
                         testing::Values("glibc", "glibc-static", "musl", "musl-static",
                                         "jemalloc"),
                         TestName);

TEST_P(AllocatorTest, ExactFiguresAreThoseOfTheCode) {
  ExpectKnownFigures(Heap({"--exact"}, Program({"figures"})));
}

TEST_P(AllocatorTest, FewAllocationsAreAllSeenByDefault) {
  ExpectKnownFigures(Heap({}, Program({"figures"})));
}

TEST_P(AllocatorTest, KernelProbesGiveTheSameFigures) {
  ExpectKnownFigures(Heap({"--probes=kernel", "--exact"}, Program({"figures"})));
}

TEST_P(AllocatorTest, OnlyTheProgramsOwnMappingsCount) {
  const Json heap = Heap({}, Program({"mappings"}));
  EXPECT_EQ(SumUnder(heap["sites"], "map", "bytes"), 3 << 20);
  EXPECT_EQ(SumUnder(heap["sites"], "map", "live_bytes"), 2 << 20);
  EXPECT_EQ(SumUnder(heap["sites"], "large", "bytes"), 8 << 20);
  EXPECT_LT(heap["totals"]["bytes"], 12 << 20);
}

// The bounds are over six standard deviations wide.
TEST_P(AllocatorTest, SampledFiguresAreNearTheTruthAndMarked) {
  const Json heap = Heap({}, Program({"sampled"}));
  EXPECT_EQ(heap["totals"]["quality"], "estimate");
  for (const char* function : {"many_small", "few_large", "by_realloc", "by_calloc"}) {
    EXPECT_NEAR(SumUnder(heap["sites"], function, "bytes"), 96e6, 16e6) << function;
    EXPECT_EQ(SumUnder(heap["sites"], function, "live_bytes"), 0) << function;
  }
  EXPECT_NEAR(SumUnder(heap["sites"], "many_small", "allocations"), 4e6, 0.7e6);
  EXPECT_NEAR(SumUnder(heap["sites"], "hoard", "live_bytes"), 120e6, 20e6);
  EXPECT_THAT(heap["notes"].dump(), Not(HasSubstr("very few samples")));
}

TEST_P(AllocatorTest, LeaksAreTheBlocksThatNothingReaches) {
  EXPECT_THAT(ErrorsIn(Heap({"--check"}, Program({"leaks"}), 1)),
              ElementsAre("leak 50 50000 in lose_blocks", "leak 1 24 in lose_list",
                          "indirect leak 9 216 in lose_list"));
}

TEST_P(AllocatorTest, CorrectProgramRaisesNoAlarm) {
  const Json heap = Heap({"--check"}, Program({"figures", "mappings", "clean"}), 1);
  // `clean` overwrites two of the pointers that `load` has kept.
  EXPECT_THAT(ErrorsIn(heap), ElementsAre("leak 2 8192 in load"));
  EXPECT_THAT(traced_.err, HasSubstr("135600\n"));
  EXPECT_THAT(heap["notes"].dump(), HasSubstr("proves nothing"));
}

TEST_P(AllocatorTest, BadFreesHaveTheirStacksThoughTheProgramDies) {
  const Json twice = Heap({"--check"}, Program({"double-free"}), 1);
  ASSERT_THAT(ErrorsIn(twice), ElementsAre("double-free 1 40 in release_again"));
  EXPECT_EQ(twice["errors"][0]["allocated_at"].back(), "make");
  EXPECT_EQ(twice["errors"][0]["freed_at"].back(), "release");
  EXPECT_EQ(ErrorsIn(Heap({"--check"}, Program({"invalid-free"}), 1))[0],
            "invalid-free 1 64 in release_again");
}

TEST_P(AllocatorTest, ChildMayFreeWhatItsParentMade) {
  const Json heap = Heap({"--check"}, Program({"forks"}), 1);
  EXPECT_THAT(ErrorsIn(heap), ElementsAre("leak 50 50000 in lose_blocks"));
  EXPECT_EQ(SumUnder(heap["sites"], "load", "live_bytes"), 204800);
  EXPECT_EQ(SumUnder(heap["sites"], "churn", "allocations"), 10);
}

class OperatorNewTest : public HeapTest, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(, OperatorNewTest, testing::Values("glibc", "glibc-static", "jemalloc"),
                         TestName);

TEST_P(OperatorNewTest, EachFormCountsOnceAndMayThrow) {
  for (const Words& options : {Words{}, Words{"--check"}}) {
    const Json heap = Heap(options, {TargetPath("operator_new." + GetParam()), "forms"});
    EXPECT_EQ(SumUnder(heap["sites"], "EveryForm", "allocations"), 40);
    EXPECT_EQ(SumUnder(heap["sites"], "EveryForm", "bytes"), 4000);
    EXPECT_THAT(traced_.err, HasSubstr("refused\n"));
  }
}

TEST_P(OperatorNewTest, MismatchedFreesAreFound) {
  EXPECT_THAT(
      ErrorsIn(Heap({"--check"}, {TargetPath("operator_new." + GetParam()), "mismatch"}, 1)),
      UnorderedElementsAre(
          AllOf(HasSubstr("mismatched-free 1 8"), HasSubstr("FreeWhatNewMade")),
          AllOf(HasSubstr("mismatched-free 1 10"), HasSubstr("DeleteArrayAsOne"))));
}

TEST_F(HeapTest, RustsBlocksCountOnce) {
  const Json heap = Heap({"--check"}, {TargetPath("boxes")}, 1);
  EXPECT_EQ(SumUnder(heap["sites"], "forget_boxes", "bytes"), 100000);
  EXPECT_EQ(SumUnder(heap["errors"], "forget_boxes", "count"), 100);
}

TEST_F(HeapTest, ThreadsLoseNoEvent) {
  const Json heap = Heap({"--exact"}, Program({"threads"}));
  EXPECT_EQ(SumUnder(heap["sites"], "churn", "allocations"), 20000);
  EXPECT_EQ(SumUnder(heap["sites"], "churn", "live_bytes"), 0);
}

TEST_F(HeapTest, ProgramsThatAShellStartsAreFollowed) {
  const Json heap =
      Heap({"--exact"}, {"sh", "-c", R"("$0" figures; "$0" figures)", TargetPath("heap.glibc")});
  EXPECT_EQ(SumUnder(heap["sites"], "load", "live_bytes"), 2 * 204800);
  EXPECT_EQ(SumUnder(heap["sites"], "load", "peak_bytes"), 204800);
}

TEST_F(HeapTest, OverflowAndUseAfterFreeThatRecurAreFound) {
  // In one run, the first would use up the turns of the place in `release` that both free from.
  Json errors = Json::array();
  for (const char* mode : {"overflow", "use-after-free"}) {
    const Json heap = Heap({"--check"}, Program({mode}), 1);
    errors.insert(errors.end(), heap["errors"].begin(), heap["errors"].end());
  }
  ASSERT_EQ(errors.size(), 2) << errors;
  EXPECT_EQ(errors[0]["kind"], "overflow");
  EXPECT_EQ(errors[0]["stack"].back(), "touch");
  EXPECT_EQ(errors[0]["allocated_at"].back(), "make");
  EXPECT_EQ(errors[1]["kind"], "use-after-free");
  EXPECT_EQ(errors[1]["stack"].back(), "peek");
  EXPECT_EQ(errors[1]["freed_at"].back(), "release");
}

TEST_F(HeapTest, OverflowOfAReusedAddressIsFoundWithItsLine) {
  const Json errors = Heap({"--check"}, Program({"off-by-one"}), 1)["errors"];
  ASSERT_EQ(errors.size(), 1) << errors;
  EXPECT_EQ(errors[0]["count"], 40);
  const std::string line =
      RunProgram({"grep", "-n", "void touch", SOURCE_FOLDER "/tests/targets/heap.c"}).out;
  EXPECT_EQ(errors[0]["source"], "heap.c:" + line.substr(0, line.find(':')));
}

TEST_F(HeapTest, OverflowWithinMemsetIsFound) {
  const Json errors = Heap({"--check"}, Program({"fill-too-much"}), 1)["errors"];
  ASSERT_EQ(errors.size(), 1) << errors;
  EXPECT_EQ(errors[0]["kind"], "overflow");
  EXPECT_EQ(errors[0]["allocated_at"].back(), "make");
}

TEST_F(HeapTest, ExitFromACoroutineLeaksNothing) {
  const Json heap = Heap({"--check"}, Program({"exit-elsewhere"}));
  EXPECT_EQ(heap["totals"]["live_bytes"], 321);
  EXPECT_THAT(heap["notes"].dump(), Not(HasSubstr("not looked for")));
}

TEST_F(HeapTest, DuplicatesFollowPointersAndLeaveOutWhatChanges) {
  Words found;
  const Json heap = Heap({"--duplicates", "--save=a.trace"}, Program({"duplicates"}));
  for (const Json& row : heap["duplicates"]) {
    found.push_back(absl::StrCat(row["stack"].back().get<std::string>(), " ", row["objects"].dump(),
                                 " ", row["distinct"].dump(), " ", row["saving_bytes"].dump()));
  }
  EXPECT_THAT(found, ElementsAre("label 500 1 99800", "box 500 1 7984"));
  EXPECT_THAT(ContentOf(folder_ / "a.trace") + traced_.out, Not(HasSubstr("secret")));
}

TEST_F(HeapTest, PeakFromFewSamplesGetsANote) {
  EXPECT_THAT(Heap({}, Program({"churning"}))["notes"].dump(), HasSubstr("very few samples"));
}

TEST_F(HeapTest, AllocatorThatCannotBePatchedIsProbedWithANote) {
  const Json heap = Heap({}, {TargetPath("heap.full-page"), "figures"});
  ExpectKnownFigures(heap);
  EXPECT_THAT(heap["notes"].dump(),
              HasSubstr("far more than patches, since its code has no unused"));
}

TEST_F(HeapTest, ProgramWithoutMallocGetsAMessage) {
  EXPECT_THAT(Output({"heap", TargetPath("heap.stripped"), "figures"}), HasSubstr("has no malloc"));
  EXPECT_THAT(Output({"heap", TargetPath("goroutines")}), HasSubstr("is written in Go"));
}

TEST_F(HeapTest, SavedTracesAreReadMergedAndCompared) {
  const Json recorded = Heap({"--check", "--save=a.trace"}, Program({"figures", "double-free"}), 1);
  EXPECT_EQ(Heap({"--trace=a.trace"}, {}, 1), recorded);
  // More blocks than the budget lets pass unsampled, however slow the run is.
  Heap({"--save=b.trace"}, Program({"figures", "threads", "threads", "threads"}));
  Output({"merge", "a.trace", "b.trace", "-o", "both.trace"});
  EXPECT_EQ(SumUnder(Heap({"--trace=both.trace"}, {}, 1)["sites"], "load", "bytes"), 2 * 204800);

  const Outcome worse = Tracer({"diff", "a.trace", "b.trace"});
  EXPECT_EQ(worse.exit_code, 1) << worse.err;
  EXPECT_THAT(worse.out, AllOf(HasSubstr("Regression: allocations rose"),
                               HasSubstr("churn < churn_in_thread")));
  EXPECT_EQ(JsonOutput({"diff", "b.trace", "a.trace", "--format=json"})["base"]["quality"],
            "estimate");
  EXPECT_THAT(JsonOutput({"diff", "a.trace", "a.trace", "--format=json"})["changes"], IsEmpty());
  EXPECT_THAT(Output({"report", "a.trace"}), HasSubstr("tracer heap --trace"));
}

TEST_F(HeapTest, OtherToolsReadItsExports) {
  Heap({"--save=a.trace"}, Program({"figures"}));
  EXPECT_THAT(Output({"heap", "--trace=a.trace", "--format=folded", "--sort=allocations"}),
              HasSubstr("main;figures;churn 1000\n"));
  Output({"heap", "--trace=a.trace", "--format=pprof", "-o", "a.pb.gz"});
  const auto top = [this](const std::string& type) {
    return RunProgram({"go", "tool", "pprof", "-top", "-symbolize=none", "-unit=B",
                       "-sample_index=" + type, folder_ / "a.pb.gz"})
        .out;
  };
  EXPECT_THAT(top("inuse_space"), testing::ContainsRegex("204800B +100%.* load"));
  EXPECT_THAT(top("alloc_space"), testing::ContainsRegex("1000000B .* spike"));
}

TEST_F(HeapTest, SessionsCheckBytesAndCounts) {
  const auto run = [this](const std::string& bounds) {
    return Tracer(
        {"run", folder_.Write("session.toml",
                              absl::StrCat("[[step]]\nname = 'a'\nexact = true\nheap = ['",
                                           TargetPath("heap.glibc"),
                                           "', 'figures']\n[[step]]\nexpect = 'a'\n", bounds))});
  };
  const Outcome met = run("function = 'load'\nallocations = 50\nlive-bytes = '200K'");
  EXPECT_EQ(met.exit_code, 0) << met.out << met.err;
  EXPECT_EQ(run("function = '*'\npeak-bytes = '< 1M'").exit_code, 1);
  EXPECT_THAT(run("function = 'laod'\nbytes = '1M'").out, HasSubstr("no allocation had it"));
}

TEST_F(HeapTest, MistakesGetTheirRemedy) {
  ExpectError(Tracer({"heap"}), 2, {"a command, -p and --trace"});
  Record({}, {TargetPath("nested.gcc-O2")});
  ExpectError(Tracer({"heap", "--trace", TracePath()}), 2, {"no figures of the heap"});
  Heap({"--save=a.trace"}, Program({"figures"}));
  ExpectError(Tracer({"heap", "--check", "--trace=a.trace"}), 2, {"without --check"});
  ExpectError(Tracer({"diff", "a.trace", TracePath()}), 2, {"is of the heap"});
}

class HeapOfServiceTest : public HeapTest {
 protected:
  static void Serve(const Process& service, const std::string& order) {
    const size_t before = service.OutputSoFar().size();
    service.Type(order + "\n");
    ASSERT_TRUE(Eventually([&] { return service.OutputSoFar().size() > before; }));
  }

  std::unique_ptr<Process> Watch(const Words& words) {
    auto tracer = std::make_unique<Process>(
        Words{TracerPath(), "heap", "--format=json", "--ready-file=ready"} + words, folder_.path());
    EXPECT_TRUE(Eventually([this] { return Exists(folder_ / "ready"); })) << tracer->ErrorsSoFar();
    return tracer;
  }

  Json AttachDuring(const Words& orders) {
    Process service(Program({"serve"}));
    Serve(service, "0 0");
    const std::unique_ptr<Process> tracer = Watch(PidOption(service.pid()));
    for (const std::string& order : orders) Serve(service, order);
    kill(tracer->pid(), SIGTERM);
    traced_ = tracer->Wait();
    EXPECT_EQ(traced_.exit_code, 0) << traced_.err;
    Serve(service, "1 1000");
    return Json::parse(traced_.out);
  }
};

TEST_F(HeapOfServiceTest, QuietOneHasItsAllocatorProbedToo) {
  const Json heap = AttachDuring({"4 100"});
  EXPECT_EQ(heap["method"], "allocator");
  EXPECT_EQ(SumUnder(heap["sites"], "grow", "live_bytes"), 4 << 20);
  EXPECT_EQ(SumUnder(heap["sites"], "churn", "allocations"), 100);
  EXPECT_EQ(SumUnder(heap["sites"], "load", "allocations"), 0);
  EXPECT_NEAR(SumUnder(heap["resident_sites"], "grow", "live_bytes"), 4 << 20, 1 << 19);
}

TEST_F(HeapOfServiceTest, BusyOneLosesThoseProbesButShowsWhatGrew) {
  const Json heap = AttachDuring({"0 20000000", "100 0"});
  EXPECT_EQ(heap["method"], "page-faults");
  EXPECT_NEAR(SumUnder(heap["sites"], "grow", "live_bytes"), 100 << 20, 15 << 20);
  EXPECT_LT(SumUnder(heap["sites"], "churn", "live_bytes"), 1 << 20);
  EXPECT_THAT(heap["notes"].dump(), HasSubstr("probed only for the first"));
}

TEST_F(HeapOfServiceTest, PagesOfChildrenThatHaveEndedAreNoGrowth) {
  const Json heap = AttachDuring({"job", "job", "1 0"});
  EXPECT_GT(SumUnder(heap["resident_sites"], "do_job_in_child", "bytes"), 4 << 20);
  EXPECT_LT(SumUnder(heap["resident_sites"], "do_job_in_child", "live_bytes"), 1 << 20);
  EXPECT_GT(SumUnder(heap["resident_sites"], "grow", "live_bytes"), 0);
}

// The unmapping is the first that tracer hears of the process, other than its faults.
TEST_F(HeapOfServiceTest, PagesThatWereUnmappedAreNoGrowth) {
  const Json heap = AttachDuring({"touch", "unmap", "1 0"});
  EXPECT_GT(SumUnder(heap["resident_sites"], "touch_region", "bytes"), 0);
  EXPECT_EQ(SumUnder(heap["resident_sites"], "touch_region", "live_bytes"), 0);
}

TEST_F(HeapOfServiceTest, OneThatEndsStillShowsWhatGrew) {
  Process service(Program({"serve"}));
  Serve(service, "0 0");
  const std::unique_ptr<Process> tracer = Watch(PidOption(service.pid()));
  Serve(service, "4 0");
  kill(service.pid(), SIGKILL);
  const Json heap = Json::parse(tracer->Wait().out);
  EXPECT_GT(SumUnder(heap["resident_sites"], "grow", "live_bytes"), 2 << 20);
}

// With sanitizers tracer is slower than the service, so it never finds its ring empty.
TEST_F(HeapOfServiceTest, RecordingEndsWhileTheServiceKeepsAllocating) {
  Process service(Program({"serve"}));
  Serve(service, "0 0");
  const std::unique_ptr<Process> tracer =
      Watch(PidOption(service.pid()) + Words{"--exact", "--duration=3s"});
  service.Type("0 2000000000\n");
  ASSERT_TRUE(Eventually([&] { return !FindLiveThread(tracer->pid()); }));
  EXPECT_GT(SumUnder(Json::parse(tracer->Wait().out)["sites"], "churn", "allocations"), 0);
}

TEST_F(HeapOfServiceTest, ProgramOutlivesATracerThatIsKilled) {
  for (const char* mode : {"--quiet", "--check"}) {
    const std::unique_ptr<Process> tracer = Watch(Words{mode} + Program({"serve"}));
    tracer->Type("1 200000\n");
    absl::SleepFor(absl::Milliseconds(20));
    kill(tracer->pid(), SIGKILL);
    tracer->Type("1 20000000\n");
    EXPECT_TRUE(Eventually([&] { return absl::EndsWith(tracer->ErrorsSoFar(), "done\ndone\n"); }));
    std::filesystem::remove(folder_ / "ready");
  }
}

// The program goes on without us after a while, and its events are lost.
TEST_F(HeapOfServiceTest, FreeThatIsLostIsNoLeak) {
  const std::unique_ptr<Process> tracer = Watch(Words{"--check"} + Program({"serve"}));
  // The ready file comes while the program is still held, and a stopped tracer would hold on to it.
  tracer->Type("0 0\n");
  ASSERT_TRUE(tracer->Reports("done\n"));
  kill(tracer->pid(), SIGSTOP);
  tracer->Type("0 200000\n");
  EXPECT_TRUE(tracer->Reports("done\ndone\n"));
  kill(tracer->pid(), SIGCONT);
  tracer->CloseInput();
  const Json heap = Json::parse(tracer->Wait().out);
  EXPECT_THAT(heap["errors"], IsEmpty());
  EXPECT_EQ(heap["totals"]["quality"], "lower_bound");
  EXPECT_THAT(heap["notes"].dump(), HasSubstr("> marks lower bounds"));
  EXPECT_EQ(SumUnder(heap["sites"], "churn", "live_bytes"), 0);
  EXPECT_THAT(heap["notes"].dump(), HasSubstr("could not be read in time"));
}

}  // namespace
}  // namespace tracer::test
