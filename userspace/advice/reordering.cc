// In a short-circuit chain, a check should come the earlier the less it costs for each decision.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "advice/advice.h"
#include "base/text.h"
#include "base/units.h"
#include "code/check_chains.h"

namespace tracer {
namespace {

constexpr uint64_t kFewestChecks = 30;

struct WatchedCheck {
  ChainedCheck code;
  FunctionId function = 0;
  uint64_t all_calls = 0;  // From anywhere.
  uint64_t calls = 0;
  uint64_t stops = 0;
  bool is_truth_value = true;
  double measured_ns = 0;  // Of all its calls.
  double cost_ns = 0;      // If it ran each time that the chain does.

  double StopRate() const { return static_cast<double>(stops) / static_cast<double>(calls); }
};

struct WatchedChain {
  FunctionId caller = 0;
  std::optional<SourceLine> source;
  std::vector<WatchedCheck> checks;
};

// The checks are taken to be independent.
double CostInOrder(const std::vector<WatchedCheck>& checks) {
  double ns = 0;
  double reach = 1;
  for (const WatchedCheck& check : checks) {
    ns += reach * check.cost_ns;
    reach *= 1 - check.StopRate();
  }
  return ns;
}

class ReorderingAdvisor : public Advisor {
 public:
  explicit ReorderingAdvisor(const TimedProgram& program) : program_(program) {
    for (const FunctionId id : program.own_functions()) {
      const std::optional<TimedProgram::Code> code = program.CodeOf(id);
      if (!code) continue;
      for (const CheckChain& chain : FindCheckChains(*code->module, code->body))
        AddPartsOf(chain, id, *code);
    }
  }

  std::set<FunctionId> FunctionsToWatch() const override {
    std::set<FunctionId> functions;
    for (const WatchedChain& chain : chains_) {
      functions.insert(chain.caller);
      for (const WatchedCheck& check : chain.checks) functions.insert(check.function);
    }
    return functions;
  }

  void Observe(FunctionId function, std::optional<FunctionId> caller, const Call& call) override {
    const Value& result = call.values->result;
    if (!caller || result.kind == Value::Kind::kUnknown) return;
    for (WatchedChain& chain : chains_) {
      const auto check = std::ranges::find(chain.checks, function, &WatchedCheck::function);
      if (check == chain.checks.end()) continue;
      ++check->all_calls;
      if (caller != chain.caller) continue;
      // Without DWARF the result is a whole register, of which only a part may be set.
      const int bytes =
          result.kind == Value::Kind::kAddress ? std::max<int>(check->code.result_bytes, 1) : 8;
      const bool is_string = result.kind >= Value::Kind::kString;
      const uint64_t number =
          is_string ? UINT64_MAX : result.number & (UINT64_MAX >> (64 - 8 * bytes));
      ++check->calls;
      check->stops += (number != 0) == check->code.stops_on ? 1 : 0;
      check->is_truth_value &= check->code.result_bytes > 0 || number <= 1;
    }
  }

  std::vector<Advice> Conclude() const override {
    std::vector<Advice> advice;
    for (const WatchedChain& chain : chains_) {
      const std::vector<WatchedCheck> now = Priced(chain.checks);
      std::vector<WatchedCheck> best = now;
      std::ranges::stable_sort(best, std::greater(), [](const WatchedCheck& check) {
        return check.StopRate() / std::max(check.cost_ns, 1.0);
      });
      const double saving_ns = CostInOrder(now) - CostInOrder(best);
      // The cost of a rare check rests on few samples, and is scaled up with their error.
      double basis_ns = 0;
      for (const WatchedCheck& check : now) {
        basis_ns += std::max(check.cost_ns, check.measured_ns) *
                    std::max(check.cost_ns / check.measured_ns, 1.0);
      }
      if (program_.IsAboveNoise(saving_ns, basis_ns))
        advice.push_back(Describe(chain, now, best, saving_ns));
    }
    return advice;
  }

 private:
  // No check may move past one that has effects, or whose calls cannot be told from others.
  void AddPartsOf(const CheckChain& chain, FunctionId caller, const TimedProgram::Code& code) {
    const std::vector<Destination> callees = EffectsOf(*code.module, code.body).callees;
    WatchedChain part{caller};
    const auto finish = [&] {
      double cost_ns = 0;
      for (const WatchedCheck& check : part.checks) cost_ns += program_.CostNs(check.function);
      if (part.checks.size() > 1 && program_.IsAboveNoise(cost_ns, cost_ns)) {
        part.source = code.module->debug_info().LineOf(part.checks[0].code.address);
        chains_.push_back(part);
      }
      part.checks.clear();
    };
    for (const ChainedCheck& check : chain) {
      const std::optional<FunctionId> function = program_.Find(*code.module, check.callee);
      const auto is_same = [&](const Destination& callee) {
        return program_.Find(*code.module, callee) == function;
      };
      if (function && program_.ClosureOf(*function).is_pure &&
          std::ranges::count_if(callees, is_same) == 1) {
        part.checks.push_back({check, *function});
      } else {
        finish();
      }
    }
    finish();
  }

  // Up to the first check of which too little was seen.
  std::vector<WatchedCheck> Priced(const std::vector<WatchedCheck>& checks) const {
    std::vector<WatchedCheck> priced;
    double reach = 1;
    for (const WatchedCheck& check : checks) {
      if (check.calls < kFewestChecks || !check.is_truth_value || reach == 0) break;
      const double share = static_cast<double>(check.calls) / static_cast<double>(check.all_calls);
      WatchedCheck& added = priced.emplace_back(check);
      // With no sample at all, it may still have taken nearly one's time.
      added.measured_ns = std::max(program_.CostNs(check.function),
                                   static_cast<double>(program_.profile().samples.period_ns));
      added.cost_ns = added.measured_ns * share / reach;
      reach *= 1 - check.StopRate();
    }
    return priced;
  }

  Advice Describe(const WatchedChain& chain, const std::vector<WatchedCheck>& now,
                  const std::vector<WatchedCheck>& best, double saving_ns) const {
    Advice advice = AdviceOn("reorder", program_, chain.caller, saving_ns);
    if (chain.source) advice.source = chain.source;
    const auto name = [this](std::string* out, const WatchedCheck& check) {
      *out += BriefNameOf(program_, check.function);
    };
    advice.change = absl::StrCat("In ", BriefNameOf(program_, chain.caller),
                                 ", check in the order ", absl::StrJoin(best, ", ", name), ".");
    double reach = 1;
    for (const WatchedCheck& check : now) {
      absl::StrAppend(&advice.evidence, advice.evidence.empty() ? "Now " : ", then ",
                      BriefNameOf(program_, check.function), " takes ",
                      FormatDuration(std::llround(reach * check.cost_ns)), " and decides ",
                      FormatShare(check.stops, check.calls), " of ",
                      Counted(check.calls, "watched call"));
      reach *= 1 - check.StopRate();
    }
    advice.evidence += ".";
    advice.caveat =
        "A later check was seen only where the earlier ones passed, and order can matter for "
        "meaning, as when one check guards the next.";
    return advice;
  }

  const TimedProgram& program_;
  std::vector<WatchedChain> chains_;
};

}  // namespace

std::unique_ptr<Advisor> MakeReorderingAdvisor(const TimedProgram& program) {
  return std::make_unique<ReorderingAdvisor>(program);
}

}  // namespace tracer
