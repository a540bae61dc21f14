// Seeded profiles with every kind of gap, and costs and samples that are far off.
#include "tests/support/agreement.h"

#include <random>

#include "profile/merge.h"
#include "tests/support/profiles.h"

namespace tracer::test {
namespace {

class RandomProfile {
 public:
  explicit RandomProfile(int seed) : random_(seed) {}

  Profile Make() {
    profile_.run.started_unix_ns = static_cast<int64_t>(UpTo(1'000'000'000));
    profile_.run.splits_waiting = !OneIn(6);
    profile_.run.complete = !OneIn(6);
    profile_.run.offset_ns = OneIn(6) ? 1000 : 0;
    profile_.losses.frames_full = OneIn(10) ? 1 : 0;
    profile_.samples.period_ns = OneIn(6) ? 0 : 2'000'000;
    most_contexts_ = OneIn(5) ? 6 : 1000;
    for (FunctionId id = 0; id < kFunctions; ++id) AddFunction(id);
    profile_.functions.push_back(
        {.name = "inlined", .symbol = "inlined", .unprobed = true, .kind = FunctionKind::kInlined});
    has_stacks_ = OneIn(2);
    for (int root = 0; root < 3; ++root) Call(kRootContext, kNoFunction, {});
    for (uint64_t rows = UpTo(30); rows > 0 && profile_.samples.period_ns > 0; --rows) AddSamples();
    return profile_;
  }

 private:
  static constexpr FunctionId kProbed = 6;
  static constexpr FunctionId kFunctions = 8;
  static constexpr FunctionId kInlined = kFunctions;

  uint64_t UpTo(uint64_t most) { return random_() % (most + 1); }
  bool OneIn(uint64_t chances) { return UpTo(chances - 1) == 0; }
  uint64_t AnyTime() { return UpTo(uint64_t{100} << UpTo(20)); }

  void AddFunction(FunctionId id) {
    const auto inside_ns = static_cast<uint32_t>(AnyTime() / 20);
    const std::string name = "f" + std::to_string(id);
    profile_.functions.push_back({.name = name,
                                  .symbol = name,
                                  .file_offset = id,
                                  .every = OneIn(5) ? 4U : 1U,
                                  .cost = {2 * inside_ns, inside_ns, inside_ns},
                                  .unprobed = id >= kProbed,
                                  .changes_thread = OneIn(8),
                                  .trivial = OneIn(8),
                                  .calls_unknown = OneIn(4)});
    if (id < kProbed && OneIn(5)) profile_.functions.back().throttled_at_ns = 1;
    if (id < kProbed && OneIn(4)) profile_.functions.back().sparse_since_ns = 1;
  }

  ContextId FindContext(Context context) {
    if (profile_.contexts.size() >= most_contexts_ && context.parent != kRootContext)
      context.parent = kOverflowContext;
    bool passed_new_function = false;
    for (ContextId above = context.parent; above < profile_.contexts.size() && !passed_new_function;
         above = profile_.contexts[above].parent) {
      if (profile_.contexts[above].function == context.function && !context.folds_into)
        context.folds_into = above;
      passed_new_function = !profile_.contexts[above].recursive;
    }
    const auto [entry, is_new] = ids_.try_emplace(
        {context.parent, context.function, context.caller, context.recursive}, ids_.size());
    if (is_new) profile_.contexts.push_back(context);
    return entry->second;
  }

  // Returns what the call adds to its caller: time that is not, and that is, exclusive there.
  std::pair<tracer::Call, uint64_t> Call(ContextId parent, FunctionId caller,
                                         std::vector<FunctionId> stack) {
    const auto function = static_cast<FunctionId>(UpTo(kProbed - 1));
    const ContextId id = FindContext(
        {parent, function, caller, std::nullopt, std::ranges::count(stack, function) > 0});
    const Context context = profile_.contexts[id];
    ContextTally tally{.calls = profile_.run.offset_ns > 0 && OneIn(5) ? 0U : 1U};
    if (profile_.functions[function].every > 1 && !OneIn(4)) {
      profile_.measured.contexts[id].Merge({.calls = 1, .frameless_calls = 1});
      return {{}, AnyTime()};
    }
    Pauses own{.blocked_ns = OneIn(3) ? AnyTime() : 0};
    if (profile_.run.splits_waiting && OneIn(2))
      own = {own.blocked_ns, AnyTime(), AnyTime(), UpTo(own.blocked_ns)};
    tracer::Call call{.exclusive_ns = AnyTime() + own.waiting_ns() + own.tracer_ns,
                      .flags = OneIn(8) ? tracer::Call::kEndUnseen : 0U,
                      .pauses = own};
    stack.push_back(function);
    for (uint64_t callees = stack.size() < 5 ? UpTo(3) : 0; callees > 0; --callees) {
      const auto [callee, frameless_ns] = Call(context.folds_into.value_or(id), function, stack);
      call.exclusive_ns += frameless_ns;
      call.inclusive_ns += callee.inclusive_ns;
      call.pauses.Add(callee.pauses);
    }
    call.inclusive_ns += call.exclusive_ns;
    if (profile_.run.complete || !OneIn(5)) {
      tally.AddTimed(call);
      tally.pauses = own;
      if (call.flags == 0) profile_.measured.durations[function].Add(call.undisturbed_ns());
    }
    if (profile_.functions[function].sparse_since_ns)
      tally.passed_over = {UpTo(1000), 100 * AnyTime(), 100 * AnyTime()};
    profile_.measured.Add(id, context, 0, tally);
    return {call, 0};
  }

  void AddSamples() {
    const ContextId context = OneIn(8) ? kRootContext : UpTo(profile_.contexts.size() - 1);
    const uint64_t count = 1 + UpTo(uint64_t{1} << UpTo(7));
    if (OneIn(6)) {
      profile_.samples.unattributed += count;
      if (context != kRootContext) profile_.samples.unattributed_under[context] += count;
      AddStack(context, kNoFunction, count);
    } else {
      const bool is_own = context != kRootContext && OneIn(2);
      const FunctionId function = is_own ? profile_.contexts[context].function : AnyFunction();
      profile_.samples.Add(ContextSamples{context, function, count});
      AddStack(context, function, count);
    }
  }

  FunctionId AnyFunction() { return static_cast<FunctionId>(UpTo(kFunctions - 1)); }

  // It may lack calls that probes saw, and have any that they did not.
  void AddStack(ContextId context, FunctionId innermost, uint64_t count) {
    if (!has_stacks_ || OneIn(8)) return;
    std::vector<FunctionId> functions = {innermost};
    for (ContextId id = context; id < profile_.contexts.size(); id = profile_.contexts[id].parent) {
      if (OneIn(3)) functions.push_back(AnyFunction());
      if (!OneIn(8)) functions.push_back(profile_.contexts[id].function);
    }
    ClockSamples& samples = profile_.samples;
    StackId stack = kEmptyStack;
    for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
      const StackFrame frame{*function, *function != kNoFunction && OneIn(4) ? 1U : 0U};
      if (frame.place > 0) samples.inlined[frame] = {kInlined};
      stack = samples.stacks.table.Add(stack, frame);
    }
    samples.stacks.counts[{context, stack, !OneIn(4)}] += count;
  }

  std::mt19937_64 random_;
  Profile profile_ = EmptyProfile();
  size_t most_contexts_ = 0;
  bool has_stacks_ = false;
  std::map<std::tuple<ContextId, FunctionId, FunctionId, bool>, ContextId> ids_;
};

TEST(AgreementTest, FiguresOfAnyProfileAgree) {
  for (int seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    ExpectFiguresAgree(RandomProfile(seed).Make());
  }
}

TEST(AgreementTest, SoDoThoseOfMergedProfiles) {
  for (int seed = 0; seed < 300 && !HasFailure(); seed += 3) {
    SCOPED_TRACE(seed);
    ProfileMerger merger;
    for (int part = 0; part < 3; ++part)
      ASSERT_TRUE(merger.Add(RandomProfile(seed + part).Make()).ok());
    ExpectFiguresAgree(merger.Take());
  }
}

}  // namespace
}  // namespace tracer::test
