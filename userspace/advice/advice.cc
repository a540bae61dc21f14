#include "advice/advice.h"

#include <algorithm>

#include "binary/demangle.h"
#include "tracefile/stored_calls.h"

namespace tracer {

Advisors::Advisors(const TimedProgram& program) : program_(program) {
  for (const auto make : {MakeReorderingAdvisor, MakeInliningAdvisor, MakeMemoizingAdvisor})
    watched_.merge(advisors_.emplace_back(make(program))->FunctionsToWatch());
}

std::set<std::string> Advisors::SymbolsToWatch() const {
  std::set<std::string> symbols;
  for (const FunctionId id : watched_) symbols.insert(program_.profile().functions[id].symbol);
  return symbols;
}

absl::Status Advisors::Observe(const std::string& trace_path, const Profile& watched) {
  std::vector<FunctionId> timed_ids(watched.functions.size(), kNoFunction);
  const ProfileFigures figures = ComputeFigures(watched);
  for (const FunctionId id : watched_) {
    const std::optional<FunctionId> there = program_.FindIn(watched, id);
    if (!there) continue;
    timed_ids[*there] = id;
    WatchedFunction seen{.probes_ns =
                             static_cast<double>(watched.functions[*there].cost.inside_ns)};
    if (figures.functions[*there].calls_quality == Quality::kExact)
      seen.calls = figures.functions[*there].calls;
    for (const auto& advisor : advisors_) advisor->Count(id, seen);
  }
  // Once a caller is throttled or sparse, its callees appear under some other function.
  std::map<FunctionId, uint64_t> caller_known_until_ns;
  for (const Context& context : watched.contexts) {
    if (context.caller == kNoFunction) continue;
    uint64_t& until_ns =
        caller_known_until_ns.try_emplace(context.function, UINT64_MAX).first->second;
    const FunctionInfo& caller = watched.functions[context.caller];
    until_ns = std::min({until_ns, caller.throttled_at_ns.value_or(UINT64_MAX),
                         caller.sparse_since_ns.value_or(UINT64_MAX)});
  }
  return StoredCalls(trace_path, watched).ForEach([&](const Call& call) {
    const Context& context = watched.contexts[call.context];
    if (timed_ids[context.function] == kNoFunction || call.values == nullptr || call.flags != 0)
      return;
    std::optional<FunctionId> caller =
        context.caller == kNoFunction ? kNoFunction : timed_ids[context.caller];
    const auto limit = caller_known_until_ns.find(context.function);
    if (limit != caller_known_until_ns.end() && call.end_ns() >= limit->second) caller.reset();
    for (const auto& advisor : advisors_)
      advisor->Observe(timed_ids[context.function], caller, call);
  });
}

std::vector<Advice> Advisors::Conclude() const {
  std::vector<Advice> all;
  for (const auto& advisor : advisors_)
    std::ranges::move(advisor->Conclude(), std::back_inserter(all));
  std::ranges::stable_sort(all, std::greater(), &Advice::saving_ns);
  return all;
}

Advice AdviceOn(const char* kind, const TimedProgram& program, FunctionId id, double saving_ns) {
  const FunctionInfo& function = program.profile().functions[id];
  Advice advice{kind, function.name, program.profile().modules[function.module].path, std::nullopt,
                saving_ns};
  if (function.source_line > 0) advice.source = {function.source_file, function.source_line};
  return advice;
}

std::string BriefNameOf(const TimedProgram& program, FunctionId id) {
  return BriefName(program.profile().functions[id].name);
}

}  // namespace tracer
