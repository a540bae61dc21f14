#include "tracefile/stored_calls.h"

#include <algorithm>

#include "base/status.h"
#include "tracefile/reader.h"

namespace tracer {

absl::Status StoredCalls::ForEachBatch(const Visitor& visit) const {
  std::vector<bool> wanted;
  for (const Thread& thread : profile_.threads) wanted.push_back(filter_.Matches(thread));
  double all = 1;
  for (const auto& [id, tally] : profile_.measured.contexts)
    all += static_cast<double>(tally.timed_calls);
  // A file that is still being written has gained contexts and threads since the profile was read.
  const auto is_wanted = [&](const Call& call) {
    return call.context < profile_.contexts.size() && call.thread < wanted.size() &&
           wanted[call.thread] && call.end_ns() >= range_.from_ns && call.start_ns < range_.to_ns;
  };
  double seen = 0;
  std::vector<Call> kept;
  const auto pass_on = [&](const Profile& /*so_far*/, absl::Span<const Call> calls) {
    seen += static_cast<double>(calls.size());
    if (progress_) progress_(std::min(seen / all, 1.0));
    if (std::ranges::all_of(calls, is_wanted)) return visit(calls);
    kept.clear();
    std::ranges::copy_if(calls, std::back_inserter(kept), is_wanted);
    return visit(kept);
  };
  ASSIGN_OR_RETURN(const Trace trace, ReadTrace(path_, pass_on));
  return trace.damage;
}

absl::Status StoredCalls::ForEach(const std::function<void(const Call&)>& visit) const {
  return ForEachBatch([&visit](absl::Span<const Call> calls) {
    std::ranges::for_each(calls, std::cref(visit));
    return absl::OkStatus();
  });
}

absl::Status StoredCalls::ForEachIncidents(const IncidentsVisitor& visit) const {
  const auto pass_on = [&](const Profile& so_far, Incidents incidents) {
    // As above.
    if (so_far.functions.size() > profile_.functions.size()) return absl::OkStatus();
    const auto is_unwanted = [&](const Incident& incident, uint64_t end_ns) {
      return end_ns < range_.from_ns || incident.start_ns >= range_.to_ns ||
             (!filter_.empty() && !filter_.Matches(incidents.ThreadOf(incident.task)));
    };
    std::erase_if(incidents.waits, [&](const Wait& of) { return is_unwanted(of, of.end_ns()); });
    std::erase_if(incidents.events, [&](const Event& of) { return is_unwanted(of, of.start_ns); });
    return visit(incidents, so_far.samples.stacks.table);
  };
  ASSIGN_OR_RETURN(const Trace trace, ReadTrace(path_, nullptr, pass_on));
  return trace.damage;
}

}  // namespace tracer
