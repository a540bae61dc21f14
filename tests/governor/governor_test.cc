// The policy, against a simulated program.
#include "governor/governor.h"

#include <gtest/gtest.h>

#include <vector>

namespace tracer {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kCallCost = 10'000;

class Simulation {
 public:
  explicit Simulation(size_t selected) : functions_(selected) {
    governor_.SetSelectedCount(selected);
  }

  void Call(Governor::Account id, uint64_t times) {
    Function& function = functions_[id];
    for (uint64_t i = 0; i < times && !function.throttled; ++i) {
      overhead_ns += kCallCost;
      function.spent += kCallCost;
      if (function.spent <= function.limit.value_or(governor_.FirstLimit())) continue;
      governor_.Observe(id, function.spent, true);
      function.limit = governor_.Review(id);
      function.throttled = !function.limit;
    }
    if (!function.known) known_.push_back(id);
    function.known = true;
  }

  void Tick(uint64_t step_ns = kSecond / 10) {
    for (const auto id : known_)
      governor_.Observe(id, functions_[id].spent, !functions_[id].throttled);
    governor_.Tick(now_ns_ += step_ns);
    for (const auto id : known_) functions_[id].limit = governor_.LimitOf(id);
  }

  bool IsThrottled(Governor::Account id) const { return functions_[id].throttled; }

  uint64_t overhead_ns = 0;

 private:
  struct Function {
    uint64_t spent = 0;
    std::optional<uint64_t> limit;
    bool throttled = false;
    bool known = false;
  };

  Governor governor_{Budget()};
  std::vector<Function> functions_;
  std::vector<Governor::Account> known_;
  uint64_t now_ns_ = 0;
};

TEST(GovernorPolicyTest, SmallProgramMayGiveOneFunctionNearlyAllOfTheAllowance) {
  Simulation simulation(12);
  simulation.Call(0, 45'000);
  EXPECT_FALSE(simulation.IsThrottled(0));
  simulation.Call(0, 1'000'000);
  EXPECT_LE(simulation.overhead_ns, kSecond / 2 + kCallCost);
}

TEST(GovernorPolicyTest, SteadyFunctionsOutliveAHotOneThatSpentTheAllowance) {
  Simulation simulation(12);
  simulation.Call(0, 1'000'000);
  for (int tick = 0; tick < 20; ++tick) {
    for (Governor::Account id = 1; id <= 5; ++id) simulation.Call(id, 50);
    simulation.Tick();
  }
  for (Governor::Account id = 1; id <= 5; ++id) EXPECT_FALSE(simulation.IsThrottled(id)) << id;
}

TEST(GovernorPolicyTest, LargeProgramKeepsItsRareFunctionsAndItsBudget) {
  Simulation simulation(5000);
  for (Governor::Account id = 0; id < 2000; ++id) {
    simulation.Call(id, id % 3 == 0 ? 1'000'000 : 8);
    if (id % 20 == 19) simulation.Tick();
  }
  for (Governor::Account id = 0; id < 2000; ++id)
    ASSERT_EQ(simulation.IsThrottled(id), id % 3 == 0) << id;
  EXPECT_LE(simulation.overhead_ns, kSecond * 6 / 10);
}

TEST(GovernorPolicyTest, SteadyFunctionStaysForDaysAndALateHotOneCannotSpendTheSavings) {
  Simulation simulation(5000);
  for (int tick = 0; tick < 2 * 24 * 36'000; ++tick) {
    simulation.Call(0, 10);
    simulation.Tick();
  }
  const uint64_t before_ns = simulation.overhead_ns;
  for (Governor::Account id = 1; id < 500; ++id) {
    simulation.Call(id, 1'000'000);
    if (id % 10 != 0) continue;
    simulation.Call(0, 10);
    simulation.Tick();
  }
  EXPECT_FALSE(simulation.IsThrottled(0));
  EXPECT_LE(simulation.overhead_ns - before_ns, kSecond / 2);
}

TEST(GovernorPolicyTest, ManySteadyFunctionsShareTheBudgetAndTheCheapestStay) {
  constexpr int kFunctions = 100;
  constexpr int kTicks = 6000;
  Simulation simulation(5000);
  for (int tick = 0; tick < kTicks; ++tick) {
    for (Governor::Account id = 0; id < kFunctions; ++id) simulation.Call(id, 1 + id / 3);
    simulation.Tick();
  }
  EXPECT_LE(simulation.overhead_ns, kTicks * kSecond / 10 / 20);
  EXPECT_TRUE(simulation.IsThrottled(kFunctions - 1));
  for (Governor::Account id = 0; id < 20; ++id) EXPECT_FALSE(simulation.IsThrottled(id)) << id;
}

TEST(GovernorPolicyTest, HoldsStopWhenTheySpendTheBudgetAndResumeLater) {
  Governor governor{Budget()};
  governor.ChargeHold(kSecond / 4);
  EXPECT_TRUE(governor.MayHold());
  governor.ChargeHold(kSecond / 2);
  EXPECT_FALSE(governor.MayHold());
  governor.Tick(30 * kSecond);
  EXPECT_TRUE(governor.MayHold());
}

}  // namespace
}  // namespace tracer
