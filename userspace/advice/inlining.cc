// A small function that is called so often that the calls themselves take much of its time.
//
// Samples say how long it ran and who called it, and the second run says how often. Inlining saves
// about the same for each call, but no more than the function took.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "advice/advice.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/callers.h"

namespace tracer {
namespace {

constexpr size_t kMostInstructions = 200;
constexpr size_t kMostCandidates = 200;
// Beyond this many times what a call costs, inlining changes too little to be worth the code.
constexpr double kLongestCall = 10;

// The empty statement keeps the compiler from dropping calls of it.
[[gnu::noinline]] void DoNothing() { __asm__ volatile(""); }

// Of a direct call and its return, on this machine.
double MeasureCallNs() {
  constexpr int kCalls = 100'000;
  uint64_t least_ns = UINT64_MAX;
  for (int round = 0; round < 20; ++round) {
    const uint64_t start_ns = MonotonicNs();
    for (int call = 0; call < kCalls; ++call) DoNothing();
    least_ns = std::min(least_ns, MonotonicNs() - start_ns);
  }
  return static_cast<double>(least_ns) / kCalls;
}

struct InliningCandidate {
  size_t instructions = 0;
  double own_ns = 0;  // With that of its PLT entry.
  // Its time with callees under those that call it by name, and the part of that through the PLT.
  double by_name_ns = 0;
  double imported_ns = 0;
  FunctionId main_caller = kNoFunction;
  double main_caller_ns = 0;
  SourceLine main_call;
  std::optional<uint64_t> calls;
};

class InliningAdvisor : public Advisor {
 public:
  explicit InliningAdvisor(const TimedProgram& program)
      : program_(program), profile_(program.profile()), call_ns_(MeasureCallNs()) {
    std::vector<FunctionId> ids = program.own_functions();
    std::ranges::sort(ids, std::greater(), [&](FunctionId id) { return program.SampledNs(id); });
    for (const FunctionId id : absl::MakeSpan(ids).subspan(0, kMostCandidates)) Consider(id);
    for (const SampledEdge& edge : FindSampledEdges(profile_, program.figures().stacks))
      AddCaller(edge);
    std::erase_if(candidates_, [](const auto& entry) { return entry.second.by_name_ns == 0; });
    // Without counts this is all that is known, and may spare the second run.
    double own_ns = 0;
    for (const auto& [id, candidate] : candidates_) own_ns += candidate.own_ns;
    if (!program.IsAboveNoise(own_ns, own_ns)) candidates_.clear();
  }

  std::set<FunctionId> FunctionsToWatch() const override {
    std::set<FunctionId> functions;
    for (const auto& [id, candidate] : candidates_) functions.insert(id);
    return functions;
  }

  void Count(FunctionId function, const WatchedFunction& watched) override {
    if (candidates_.contains(function)) candidates_[function].calls = watched.calls;
  }

  std::vector<Advice> Conclude() const override {
    std::vector<Advice> advice;
    std::map<uint32_t, std::vector<FunctionId>> lesser;  // By module.
    for (const auto& [id, candidate] : candidates_) {
      if (std::optional<Advice> item = AdviseOn({id})) {
        advice.push_back(*std::move(item));
      } else if (SavingNs(id) > 0) {
        lesser[profile_.functions[id].module].push_back(id);
      }
    }
    for (const auto& [module, ids] : lesser) {
      if (std::optional<Advice> item = AdviseOn(ids)) advice.push_back(*std::move(item));
    }
    return advice;
  }

 private:
  void Consider(FunctionId id) {
    const std::optional<TimedProgram::Code> code = program_.CodeOf(id);
    if (!code || program_.SampledNs(id) == 0) return;
    const size_t instructions =
        std::ranges::count_if(code->body.instructions(), [](const Instruction& instruction) {
          return instruction.operation != Operation::kPadding && instruction.flow != Flow::kReturn;
        });
    const auto stub = std::ranges::find(profile_.functions, profile_.functions[id].name + "@plt",
                                        &FunctionInfo::name);
    const double stub_ns = stub == profile_.functions.end()
                               ? 0
                               : program_.SampledNs(stub - profile_.functions.begin());
    if (instructions <= kMostInstructions)
      candidates_[id] = {instructions, program_.SampledNs(id) + stub_ns};
  }

  // A call through a pointer cannot be inlined, nor can that of a function by itself.
  void AddCaller(const SampledEdge& edge) {
    const auto found = candidates_.find(edge.callee);
    if (found == candidates_.end() || edge.caller == edge.callee) return;
    const std::optional<TimedProgram::Code> code = program_.CodeOf(edge.caller);
    if (!code) return;
    InliningCandidate& candidate = found->second;
    for (const Instruction& call : code->body.instructions()) {
      if (!call.IsCall()) continue;
      const Destination destination = DestinationOf(*code->module, call);
      if (program_.Find(*code->module, destination) != edge.callee) continue;
      const auto ns = static_cast<double>(edge.total_cpu_ns);
      candidate.by_name_ns += ns;
      if (call.flow != Flow::kCall || destination.address != call.target)
        candidate.imported_ns += ns;
      if (ns <= candidate.main_caller_ns) return;
      candidate.main_caller = edge.caller;
      candidate.main_caller_ns = ns;
      candidate.main_call = code->module->debug_info().LineOf(call.address).value_or(SourceLine());
      return;
    }
  }

  double SavingNs(FunctionId id) const {
    // A call through the PLT takes about as long as this many plain instructions.
    constexpr double kInstructionsOfCall = 15;
    const InliningCandidate& of = candidates_.at(id);
    const double share_by_name = std::min(of.by_name_ns / program_.CostNs(id), 1.0);
    if (!of.calls) {
      const auto instructions = static_cast<double>(of.instructions);
      const bool is_tiny = instructions <= kInstructionsOfCall && of.imported_ns > 0;
      return is_tiny ? share_by_name * of.own_ns / (1 + instructions / kInstructionsOfCall) : 0;
    }
    // The jump through the PLT costs about as much again.
    const double calls_ns =
        static_cast<double>(*of.calls) * call_ns_ * (1 + of.imported_ns / of.by_name_ns);
    return of.own_ns > kLongestCall * calls_ns ? 0 : share_by_name * std::min(calls_ns, of.own_ns);
  }

  // One function, or several of a module that matter only together.
  std::optional<Advice> AdviseOn(std::vector<FunctionId> ids) const {
    std::ranges::sort(ids, std::greater(), [this](FunctionId id) { return SavingNs(id); });
    double saving_ns = 0;
    double own_ns = 0;
    uint64_t calls = 0;
    std::vector<std::string> names;
    for (const FunctionId id : ids) {
      saving_ns += SavingNs(id);
      own_ns += candidates_.at(id).own_ns;
      calls += candidates_.at(id).calls.value_or(0);
      names.push_back(BriefNameOf(program_, id));
    }
    if (!program_.IsAboveNoise(saving_ns, saving_ns)) return std::nullopt;
    const InliningCandidate& first = candidates_.at(ids[0]);
    const SourceLine& call = first.main_call;
    const bool is_one = ids.size() == 1;
    Advice advice = AdviceOn("inline", program_, ids[0], saving_ns);
    advice.change = absl::StrCat(
        "Define ", FirstFew(names), " as inline in a header, or link ", FileName(advice.module),
        "'s code with its callers' under -flto, so that ", BriefNameOf(program_, first.main_caller),
        call.line > 0 ? absl::StrCat(" (", FileName(call.file), ":", call.line, ")") : "",
        is_one ? " can inline it." : " and others can inline them.");
    advice.evidence = absl::StrCat(
        is_one ? "It has " + Counted(first.instructions, "instruction") + ", and takes "
               : "They take ",
        FormatDuration(std::llround(own_ns)), calls > 0 ? " in " + Counted(calls, "call") : "",
        first.imported_ns > first.by_name_ns / 2 ? ", mostly through the PLT." : ".");
    advice.caveat =
        "Callers must then be rebuilt with each change. Waiting for memory is not saved.";
    return advice;
  }

  const TimedProgram& program_;
  const Profile& profile_;
  const double call_ns_;
  std::map<FunctionId, InliningCandidate> candidates_;
};

}  // namespace

std::unique_ptr<Advisor> MakeInliningAdvisor(const TimedProgram& program) {
  return std::make_unique<InliningAdvisor>(program);
}

}  // namespace tracer
