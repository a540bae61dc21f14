// Random call trees go through the consumer and the file, and must add up as a plain model says.
#include "record/consumer.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "bpf/shared.h"
#include "profile/figures.h"
#include "tests/support/process.h"
#include "tests/support/profiles.h"
#include "tracefile/reader.h"

namespace tracer::test {
namespace {

constexpr uint32_t kFunctions = 6;

struct Expected {
  uint64_t calls = 0;
  uint64_t inclusive_ns = 0;
  uint64_t exclusive_ns = 0;
};

// Makes calls at random, and gives out what the BPF programs would for them.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  void Call(Consumer& consumer, TraceWriter& writer) {
    const uint32_t function = random_() % kFunctions;
    const bool recursive = std::ranges::count(stack_, function) > 0;
    const uint32_t caller = stack_.empty() ? uint32_t{NO_FUNCTION} : stack_.back();
    const uint32_t parent = stack_.empty() ? uint32_t{ROOT_CONTEXT} : ids_[stack_];
    stack_.push_back(function);
    const auto [entry, is_new] = ids_.emplace(stack_, FIRST_CONTEXT + control.contexts_used);
    const uint32_t id = entry->second;
    if (is_new) {
      ++control.contexts_used;
      contexts[id] = {.parent = parent,
                      .function = function,
                      .caller = caller,
                      .callee_parent = id,
                      .recursive = recursive ? 1U : 0U};
    }
    ++contexts[id].calls;

    const uint64_t start_ns = now_ns_;
    const uint64_t own_ns = random_() % 5000;
    now_ns_ += own_ns;
    while (stack_.size() < 5 && random_() % 3 != 0) Call(consumer, writer);
    const call_record record{.kind = RECORD_CALL,
                             .pid = 7,
                             .tid = 8,
                             .context = id,
                             .depth = static_cast<uint32_t>(stack_.size()),
                             .start_ns = start_ns,
                             .inclusive_ns = now_ns_ - start_ns,
                             .exclusive_ns = own_ns};
    DecodeRecord(&record, consumer);
    records.push_back(record);
    stack_.pop_back();

    ++functions[function].calls;
    functions[function].exclusive_ns += own_ns;
    if (!recursive) functions[function].inclusive_ns += record.inclusive_ns;
    if (caller != NO_FUNCTION) ++edges[{caller, function}];
    if (random_() % 100 == 0) writer.WriteUpdate(consumer.TakeMeasurements());
  }

  trace_control control{};
  std::vector<call_context> contexts{10'000};
  std::vector<call_record> records;
  std::map<uint32_t, Expected> functions;
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> edges;

 private:
  std::mt19937 random_;
  std::vector<uint32_t> stack_;
  std::map<std::vector<uint32_t>, uint32_t> ids_;
  uint64_t now_ns_ = 0;
};

using ConsumerTest = testing::TestWithParam<unsigned>;

TEST_P(ConsumerTest, FileAgreesWithTheModel) {
  const TempFolder folder;
  Profile profile = EmptyProfile();
  profile.functions.resize(kFunctions);
  RandomProgram program(GetParam());
  TraceWriter writer(UniqueFd(creat((folder / "trace").c_str(), 0600)), profile);
  const FunctionCatalog catalog;
  const ContextTable contexts(program.contexts, program.control);
  Consumer consumer({}, contexts, catalog, profile, writer);
  for (int root = 0; root < 100; ++root) program.Call(consumer, writer);
  writer.WriteUpdate(consumer.TakeMeasurements());

  std::vector<Call> calls;
  const absl::StatusOr<Trace> trace =
      ReadTrace(folder / "trace", [&](const Profile& /*so_far*/, absl::Span<const Call> some) {
        calls.insert(calls.end(), some.begin(), some.end());
        return absl::OkStatus();
      });
  ASSERT_TRUE(trace.ok()) << trace.status();
  ASSERT_EQ(calls.size(), program.records.size());
  for (size_t i = 0; i < calls.size(); ++i) {
    const call_record& record = program.records[i];
    ASSERT_EQ(
        std::tie(calls[i].start_ns, calls[i].inclusive_ns, calls[i].exclusive_ns, calls[i].depth),
        std::tie(record.start_ns, record.inclusive_ns, record.exclusive_ns, record.depth));
  }

  const ProfileFigures figures = ComputeFigures(trace->profile);
  for (const auto& [function, expected] : program.functions) {
    EXPECT_EQ(figures.functions[function].calls, expected.calls);
    EXPECT_EQ(figures.functions[function].inclusive.ns, expected.inclusive_ns);
    EXPECT_EQ(figures.functions[function].exclusive.ns, expected.exclusive_ns);
  }
  decltype(program.edges) edges;
  for (const Edge& edge : figures.edges) edges[{edge.caller, edge.callee}] = edge.calls;
  EXPECT_EQ(edges, program.edges);
}

INSTANTIATE_TEST_SUITE_P(, ConsumerTest, testing::Range(0U, 10U));

}  // namespace
}  // namespace tracer::test
