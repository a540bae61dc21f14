// A tiny function of a shared library, whose calls from other modules cost more than its work.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "advice/advice.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"

namespace tracer {
namespace {

// A call, a jump through the PLT and a return take about as long as this many plain instructions.
constexpr double kInstructionsOfCall = 15;

class InliningAdvisor : public Advisor {
 public:
  explicit InliningAdvisor(const TimedProgram& program)
      : program_(program), profile_(program.profile()) {}

  std::vector<Advice> Conclude() const override {
    std::vector<Advice> advice;
    for (const FunctionId id : program_.own_functions()) {
      if (std::optional<Advice> item = Consider(id)) advice.push_back(*std::move(item));
    }
    return advice;
  }

 private:
  double StubNs(FunctionId id) const {
    const auto stub = std::ranges::find(profile_.functions, profile_.functions[id].name + "@plt",
                                        &FunctionInfo::name);
    return stub == profile_.functions.end() ? 0
                                            : program_.SampledNs(stub - profile_.functions.begin());
  }

  std::optional<SourceLine> SourceOfCall(FunctionId caller, FunctionId callee) const {
    const std::optional<TimedProgram::Code> code = program_.CodeOf(caller);
    if (!code) return std::nullopt;
    for (const Instruction& call : code->body.instructions()) {
      if ((call.IsCall() || call.flow == Flow::kJump) &&
          program_.Find(*code->module, DestinationOf(*code->module, call)) == callee)
        return code->module->debug_info().LineOf(call.address).value_or(SourceLine());
    }
    return std::nullopt;
  }

  std::optional<Advice> Consider(FunctionId id) const {
    const FunctionInfo& function = profile_.functions[id];
    const Edge* busiest = nullptr;
    uint64_t crossing_calls = 0;
    for (const Edge& edge : program_.figures().edges) {
      if (edge.callee != id || profile_.functions[edge.caller].module == function.module) continue;
      crossing_calls += edge.calls;
      if (busiest == nullptr || edge.calls > busiest->calls) busiest = &edge;
    }
    const auto code = busiest != nullptr ? program_.CodeOf(id) : std::nullopt;
    if (!code) return std::nullopt;
    const auto instructions =
        std::ranges::count_if(code->body.instructions(), [](const Instruction& instruction) {
          return instruction.operation != Operation::kPadding && instruction.flow != Flow::kReturn;
        });
    const Effects effects = EffectsOf(*code->module, code->body);
    if (instructions > kInstructionsOfCall || effects.has_loop || effects.calls_kernel ||
        !effects.callees.empty())
      return std::nullopt;

    const uint64_t calls = program_.figures().functions[id].calls;
    const double cost_ns =
        program_.SampledNs(id) * static_cast<double>(crossing_calls) / static_cast<double>(calls) +
        StubNs(id);
    const double saving_ns =
        cost_ns * kInstructionsOfCall / (kInstructionsOfCall + static_cast<double>(instructions));
    // A call through a pointer cannot be inlined.
    const std::optional<SourceLine> call = SourceOfCall(busiest->caller, id);
    if (!call || !program_.IsAboveNoise(saving_ns, cost_ns)) return std::nullopt;
    Advice advice = AdviceOn("inline", program_, id, saving_ns);
    advice.change = absl::StrCat(
        "Define ", BriefNameOf(program_, id), " in a header, so that ",
        BriefNameOf(program_, busiest->caller),
        call->line > 0 ? absl::StrCat(" (", FileName(call->file), ":", call->line, ")") : "",
        " can inline it.");
    advice.evidence = absl::StrCat(
        "It has ", Counted(instructions, "instruction"), " and no loop, but calls of it into ",
        FileName(advice.module), " take ", FormatDuration(std::llround(cost_ns)), "; there were ",
        function.throttled_at_ns ? "over " : "", FormatCount(crossing_calls), ".");
    advice.caveat =
        "Its callers must then be rebuilt when it changes. If it waits for memory, less is saved.";
    return advice;
  }

  const TimedProgram& program_;
  const Profile& profile_;
};

}  // namespace

std::unique_ptr<Advisor> MakeInliningAdvisor(const TimedProgram& program) {
  return std::make_unique<InliningAdvisor>(program);
}

}  // namespace tracer
