// A costly function that keeps getting the same arguments, and giving the same result.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "advice/advice.h"
#include "base/text.h"
#include "base/units.h"
#include "code/signature.h"

namespace tracer {
namespace {

constexpr uint64_t kFewestRepeats = 3;
constexpr size_t kMostArgumentSets = 100'000;

struct Memo {
  bool reads_shared_memory = false;
  bool is_function_of_arguments = true;
  std::map<std::vector<Value>, Value> results;
  uint64_t calls = 0;
  uint64_t repeats = 0;
  double probes_ns = 0;  // Within each call.
  double all_ns = 0;
  double repeated_ns = 0;
};

// What a pointer points to is not seen, unless it is a string. A result that is not seen either is
// surely the same only if nothing but the arguments went into it.
bool HasComparableValues(const Signature& signature, bool reads_shared_memory) {
  return signature.is_typed &&
         (signature.result.type.kind != ValueType::Kind::kUnknown || !reads_shared_memory) &&
         std::ranges::none_of(signature.parameters, [](const Parameter& parameter) {
           return parameter.type.kind == ValueType::Kind::kUnknown ||
                  parameter.type.kind == ValueType::Kind::kAddress;
         });
}

class MemoizingAdvisor : public Advisor {
 public:
  explicit MemoizingAdvisor(const TimedProgram& program) : program_(program) {
    for (const FunctionId id : program.own_functions()) {
      const double cost_ns = program.CostNs(id);
      const auto code = program.IsAboveNoise(cost_ns, cost_ns) ? program.CodeOf(id) : std::nullopt;
      if (!code) continue;
      const FunctionSymbol* symbol = code->module->symbols().FunctionAt(code->body.range().start);
      const Effects own = EffectsOf(*code->module, code->body);
      const TimedProgram::Closure closure = program.ClosureOf(id);
      if (closure.is_pure && (own.has_loop || !own.callees.empty()) && symbol != nullptr &&
          HasComparableValues(SignatureOf(*code->module, *symbol), closure.reads_shared_memory)) {
        memos_[id].reads_shared_memory = closure.reads_shared_memory;
      }
    }
  }

  std::set<FunctionId> FunctionsToWatch() const override {
    std::set<FunctionId> functions;
    for (const auto& [id, memo] : memos_) functions.insert(id);
    return functions;
  }

  void Count(FunctionId function, const WatchedFunction& watched) override {
    if (memos_.contains(function)) memos_[function].probes_ns = watched.probes_ns;
  }

  void Observe(FunctionId function, std::optional<FunctionId> /*caller*/,
               const Call& call) override {
    const auto found = memos_.find(function);
    if (found == memos_.end() || found->second.results.size() >= kMostArgumentSets) return;
    Memo& memo = found->second;
    const auto& [arguments, result] = *call.values;
    const auto ns = static_cast<double>(call.inclusive_ns);
    ++memo.calls;
    memo.all_ns += ns;
    // An empty string is more likely the start of binary data.
    const auto is_whole = [](const Value& value) {
      return value.kind != Value::Kind::kStartOfString &&
             (value.kind != Value::Kind::kString || !value.text.empty()) &&
             (value.kind != Value::Kind::kAddress || value.number == 0);
    };
    if (!std::ranges::all_of(arguments, is_whole)) return;
    const auto [known, is_new] = memo.results.try_emplace(arguments, result);
    if (is_new) return;
    memo.is_function_of_arguments &= known->second == result;
    ++memo.repeats;
    memo.repeated_ns += ns;
  }

  std::vector<Advice> Conclude() const override {
    std::vector<Advice> advice;
    for (const auto& [id, memo] : memos_) {
      if (!memo.is_function_of_arguments || memo.repeats < kFewestRepeats) continue;
      // Only a call that outlasts its probes is surely dearer than a look-up.
      if (memo.all_ns < 2 * memo.probes_ns * static_cast<double>(memo.calls)) continue;
      const double cost_ns = program_.CostNs(id);
      const double saving_ns = cost_ns * memo.repeated_ns / memo.all_ns;
      if (!program_.IsAboveNoise(saving_ns, cost_ns)) continue;
      Advice& item = advice.emplace_back(AdviceOn("memoize", program_, id, saving_ns));
      item.change = absl::StrCat("Keep the results of ", BriefNameOf(program_, id),
                                 " by its arguments, and use them again.");
      item.evidence = absl::StrCat("It takes ", FormatDuration(std::llround(cost_ns)), ". Of ",
                                   Counted(memo.calls, "watched call"), ", ",
                                   FormatShare(memo.repeats, memo.calls), " repeated one of ",
                                   Counted(memo.results.size(), "set"),
                                   " of arguments, always with the same result.");
      if (memo.reads_shared_memory)
        item.caveat = "It also reads other memory, so results must be dropped when that changes.";
      if (std::ranges::count(memo.results.begin()->first, Value::Kind::kString, &Value::kind) > 0)
        absl::StrAppend(&item.caveat, item.caveat.empty() ? "" : " ",
                        "Strings were compared up to their first zero byte.");
    }
    return advice;
  }

 private:
  const TimedProgram& program_;
  std::map<FunctionId, Memo> memos_;
};

}  // namespace

std::unique_ptr<Advisor> MakeMemoizingAdvisor(const TimedProgram& program) {
  return std::make_unique<MemoizingAdvisor>(program);
}

}  // namespace tracer
