// Random call trees, traced for real, against a model that replays the target's own log.
#include <algorithm>
#include <random>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

struct Settings {
  uint32_t max_depth = UINT32_MAX;
  uint32_t every = 1;
  int untraced = -1;
};

struct ModelCall {
  std::string name;
  uint32_t depth = 0;
  bool outermost = false;
};

struct Model {
  Counts calls;
  Counts recursive_calls;
  Counts edges;
  std::vector<ModelCall> timed;
};

Model Replay(const std::string& log, const Settings& settings) {
  Model model;
  std::vector<std::pair<int, std::string>> stack;  // The traced frames, with their true depth.
  std::istringstream lines(log);
  for (int depth = 0, id = 0; lines >> depth >> id;) {
    while (!stack.empty() && stack.back().first >= depth) stack.pop_back();
    if (id == settings.untraced || stack.size() >= settings.max_depth) continue;
    const std::string name = absl::StrCat("Step<", id, ">");
    const bool outermost =
        std::ranges::none_of(stack, [&](const auto& frame) { return frame.second == name; });
    if (!stack.empty()) ++model.edges[stack.back().second + ">" + name];
    model.recursive_calls[name] += outermost ? 0 : 1;
    stack.emplace_back(depth, name);
    if (model.calls[name]++ % settings.every == 0) {
      model.timed.push_back({name, static_cast<uint32_t>(stack.size()), outermost});
    }
  }
  return model;
}

class AccountingPropertyTest : public TracingTest, public testing::WithParamInterface<int> {};

TEST_P(AccountingPropertyTest, AgreesWithTheModel) {
  const int seed = GetParam();
  std::mt19937 random(seed);
  Settings settings;
  Words options = {"-f", "Step"};
  Words command = {TargetPath("random_calls." + EveryBuild()[seed % 4]), absl::StrCat(seed)};
  if (random() % 3 == 0) {
    settings.max_depth = 1 + random() % 6;
    options.push_back(absl::StrCat("--depth=", settings.max_depth));
  }
  if (random() % 3 == 0) {
    settings.every = 2 + random() % 5;
    options.push_back(absl::StrCat("--every=", settings.every));
  }
  if (random() % 3 == 0) options.push_back(absl::StrCat("--max-contexts=", 1 + random() % 40));
  // Nothing can tell a tail call from an untraced function from its caller's next call.
  if (random() % 3 == 0) {
    settings.untraced = static_cast<int>(random() % 8);
    options.push_back(absl::StrCat("--exclude=Step<", settings.untraced, ">"));
  } else {
    command.emplace_back("tail");
  }
  SCOPED_TRACE(testing::PrintToString(options + command));

  const TraceContent trace = Trace(options, command);
  const Model model = Replay(traced_.out, settings);
  ASSERT_FALSE(model.timed.empty());
  EXPECT_EQ(trace.Calls(), model.calls);
  EXPECT_EQ(trace.Edges(), model.edges);
  ASSERT_EQ(trace.calls().size(), model.timed.size());
  Counts inclusive_ns;
  for (size_t i = 0; i < model.timed.size(); ++i) {
    const Call& call = trace.calls()[i];
    ASSERT_EQ(trace.NameOf(call), model.timed[i].name) << "call " << i;
    ASSERT_EQ(call.depth, model.timed[i].depth) << "call " << i;
    if (model.timed[i].outermost) inclusive_ns[model.timed[i].name] += call.inclusive_ns;
  }
  for (const auto& [name, calls] : model.recursive_calls)
    EXPECT_EQ(trace.Of(name).recursive_calls, calls);
  if (settings.every > 1) return;
  for (const auto& [name, total_ns] : inclusive_ns) EXPECT_EQ(trace.InclusiveNs(name), total_ns);
  trace.ExpectExactTimes();
}

INSTANTIATE_TEST_SUITE_P(Seed, AccountingPropertyTest, testing::Range(0, 40));

}  // namespace
}  // namespace tracer::test
