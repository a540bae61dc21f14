#include "report/call_insides.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "report/value_text.h"

namespace tracer {
namespace {

// Of waits and of events, for each call.
constexpr size_t kMostListedIncidents = 200;
constexpr size_t kMostWaitLines = 3;
constexpr size_t kMostSampleLines = 6;
constexpr size_t kMostEventLines = 6;

}  // namespace

CallInsides::CallInsides(const Profile& profile, const Call& call)
    : profile_(&profile),
      call_(call),
      function_(profile.contexts[call.context].function),
      is_in_go_(profile.functions[function_].changes_thread),
      call_starts_ns_{call.start_ns} {
  call_.values = nullptr;
}

void CallInsides::NoteCallee(const Call& callee) {
  if (is_in_go_) call_starts_ns_.insert(callee.start_ns);
}

bool CallInsides::Contains(const Incident& incident, uint64_t end_ns) const {
  if (incident.start_ns < call_.start_ns || end_ns > call_.end_ns()) return false;
  return is_in_go_ ? call_starts_ns_.contains(incident.goroutine_call_ns)
                   : incident.task.tid == profile_->threads[call_.thread].tid;
}

void CallInsides::KeepLongestWaits() {
  std::ranges::stable_sort(waits_, std::greater(), &NamedWait::duration_ns);
  waits_.resize(std::min(waits_.size(), kMostListedIncidents));
}

void CallInsides::Add(const Wait& wait, const StackTable& table) {
  if (!Contains(wait, wait.end_ns())) return;
  const NamedWait& named =
      waits_.emplace_back(NamedWait{NamedCause::Of(wait.cause, table, *profile_), wait.start_ns,
                                    wait.duration_ns, wait.waker, wait.is_unfinished});
  WaitsOfGroup& group = wait_groups_[named.cause.Group()];
  group.sum.Add({1, wait.duration_ns});
  if (wait.duration_ns >= group.longest.duration_ns) group.longest = named;
  waited_ns_ += wait.duration_ns;
  if (waits_.size() > 2 * kMostListedIncidents) KeepLongestWaits();
}

void CallInsides::Add(const TimedSample& sample, const StackTable& table) {
  if (Contains(sample, sample.start_ns))
    samples_[profile_->samples.FunctionsOn(table, sample.stack)] += profile_->samples.period_ns;
}

void CallInsides::Add(const Event& event) {
  if (Contains(event, event.start_ns) && ++event_count_ <= kMostListedIncidents)
    events_.push_back(event);
}

absl::Status CallInsides::Find(const StoredCalls& stored, absl::Span<CallInsides* const> calls) {
  std::map<std::pair<std::string, uint32_t>, std::vector<CallInsides*>> by_process;
  for (CallInsides* call : calls) {
    const Thread& thread = call->profile_->threads[call->call_.thread];
    by_process[{thread.host, thread.pid}].push_back(call);
  }
  absl::Status status =
      stored.ForEachIncidents([&](const Incidents& incidents, const StackTable& table) {
        const auto offer = [&](const auto& list, const auto&... more) {
          for (const auto& incident : list) {
            const auto found = by_process.find({incidents.host, incident.task.pid});
            if (found == by_process.end()) continue;
            for (CallInsides* call : found->second) call->Add(incident, more...);
          }
        };
        offer(incidents.waits, table);
        offer(incidents.samples, table);
        offer(incidents.events);
        return absl::OkStatus();
      });
  for (CallInsides* call : calls) call->KeepLongestWaits();
  return status;
}

uint64_t CallInsides::UnlistedWaitingNs() const {
  return is_in_go_ ? 0 : Minus(call_.pauses.waiting_ns(), waited_ns_);
}

// Its callers are the same on every stack. A span is on none.
FunctionStack CallInsides::FromTheCall(const FunctionStack& stack) const {
  const auto call = std::ranges::find(stack, function_);
  return {call == stack.end() ? stack.begin() : call, stack.end()};
}

std::vector<std::pair<FunctionStack, uint64_t>> CallInsides::SamplesByTime(
    bool from_the_call) const {
  std::map<FunctionStack, uint64_t> sums;
  for (const auto& [stack, ns] : samples_) sums[from_the_call ? FromTheCall(stack) : stack] += ns;
  std::vector<std::pair<FunctionStack, uint64_t>> ranked(sums.begin(), sums.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  return ranked;
}

std::string CallInsides::NoteOnGoroutine() const {
  uint64_t seen_ns = waited_ns_;
  for (const auto& [stack, ns] : samples_) seen_ns += ns;
  return absl::StrCat("About ", FormatDuration(Minus(call_.undisturbed_ns(), seen_ns)),
                      " is in no wait or sample. A parked goroutine leaves its thread, so neither "
                      "what it waited for nor who readied it can be known.");
}

void CallInsides::AddTo(Json& out) const {
  Json& waits = out["waits"] = Json::array();
  for (const NamedWait& wait : waits_) {
    waits.emplace_back(CauseAsJson(*profile_, wait.cause, wait.waker.pid, wait.waker.tid))
        .update({{"start_ns", wait.start_ns},
                 {"duration_ns", wait.duration_ns},
                 {"unfinished", wait.is_unfinished}});
  }
  uint64_t listed_ns = 0;
  for (const NamedWait& wait : waits_) listed_ns += wait.duration_ns;
  out["unlisted_waiting_ns"] = UnlistedWaitingNs() + waited_ns_ - listed_ns;
  Json& samples = out["samples"] = Json::array();
  for (const auto& [stack, ns] : SamplesByTime(false))
    samples.push_back({{"stack", StackAsJson(*profile_, stack)}, {"cpu_ns", ns}});
  Json& events = out["events"] = Json::array();
  for (const Event& event : events_) {
    events.push_back({{"name", profile_->functions[event.probe].name},
                      {"start_ns", event.start_ns},
                      {"args", ArgumentsAsJson(event.arguments)}});
  }
  out["unlisted_events"] = event_count_ - events_.size();
  out["note"] = is_in_go_ ? Json(NoteOnGoroutine()) : Json();
}

std::string CallInsides::DescribeWaits(const std::vector<std::string>& labels,
                                       const TextStyle& style) const {
  std::vector<const WaitsOfGroup*> ranked;
  for (const auto& [key, group] : wait_groups_) ranked.push_back(&group);
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const WaitsOfGroup* group) { return group->sum.ns; });
  // Those of under a hundredth explain nothing.
  const uint64_t least_ns = call_.undisturbed_ns() / 100;
  uint64_t others_ns = waited_ns_ + UnlistedWaitingNs();
  std::string text;
  for (const WaitsOfGroup* group : absl::MakeSpan(ranked).subspan(0, kMostWaitLines)) {
    if (group->sum.ns < least_ns) break;
    others_ns -= group->sum.ns;
    const auto& [cause, start_ns, duration_ns, waker, is_unfinished] = group->longest;
    const bool are_several = group->sum.count > 1;
    text += style.IndentedParagraph(absl::StrCat(
        "Waited ", FormatDuration(group->sum.ns),
        are_several ? " in " + Counted(group->sum.count, "wait") : "", ": ",
        DescribeWait(cause.reason, cause.object), is_unfinished ? ", still at the end" : ""));
    if (!cause.stack.empty())
      text += style.IndentedParagraph("in " + DescribeStack(FromTheCall(cause.stack), labels), 2);
    if (cause.waker == WakerKind::kUnknown) continue;
    text += style.IndentedParagraph(
        absl::StrCat(are_several ? "the longest was ended by " : "woken by ",
                     DescribeWaker(cause.waker, cause.waker_name, waker.pid, waker.tid)),
        2);
    if (!cause.waker_stack.empty())
      text += style.IndentedParagraph("in " + DescribeStack(cause.waker_stack, labels), 2);
  }
  if (others_ns <= least_ns || !profile_->samples.waits.were_recorded) return text;
  return text + style.IndentedParagraph(
                    absl::StrCat("Waited ", FormatDuration(others_ns),
                                 " in other waits, which may be brief; see --view waits"));
}

std::string CallInsides::DescribeSamples(const std::vector<std::string>& labels,
                                         const TextStyle& style, Marks& marks) const {
  const auto ranked = SamplesByTime(true);
  std::string text;
  uint64_t others_ns = 0;
  for (size_t i = 0; i < ranked.size(); ++i) {
    const auto& [stack, ns] = ranked[i];
    if (i >= kMostSampleLines || ns < call_.undisturbed_ns() / 100) {
      others_ns += ns;
      continue;
    }
    text += style.IndentedParagraph(absl::StrCat("Ran ", marks.Show({ns, Quality::kEstimate}),
                                                 " in ", DescribeStack(stack, labels)));
  }
  if (others_ns <= call_.undisturbed_ns() / 100) return text;
  return text + style.IndentedParagraph(absl::StrCat(
                    "Ran ", marks.Show({others_ns, Quality::kEstimate}), " elsewhere"));
}

std::string CallInsides::DescribeEvents(const TextStyle& style) const {
  const auto shown = absl::MakeSpan(events_).subspan(0, kMostEventLines);
  std::string text;
  for (const Event& event : shown) {
    const FunctionInfo& probe = profile_->functions[event.probe];
    text += style.IndentedParagraph(
        absl::StrCat("After ", FormatDuration(event.start_ns - call_.start_ns), ": ", probe.name,
                     FormatValues(probe, {event.arguments})));
  }
  if (event_count_ == shown.size()) return text;
  return text +
         style.IndentedParagraph("… and " + Counted(event_count_ - shown.size(), "more event"));
}

std::string CallInsides::AsText(const std::vector<std::string>& labels, const TextStyle& style,
                                Marks& marks) const {
  return absl::StrCat(DescribeWaits(labels, style), DescribeSamples(labels, style, marks),
                      DescribeEvents(style),
                      is_in_go_ ? style.IndentedParagraph(NoteOnGoroutine()) : "");
}

}  // namespace tracer
