#include "report/call_insides.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "report/interval_index.h"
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
  std::map<std::pair<std::string, uint32_t>, IntervalIndex<CallInsides*>> by_process;
  for (CallInsides* call : calls) {
    const Thread& thread = call->profile_->threads[call->call_.thread];
    by_process[{thread.host, thread.pid}].Add(call->call_.start_ns, call->call_.end_ns(), call);
  }
  for (auto& [process, index] : by_process) index.Finish();
  absl::Status status =
      stored.ForEachIncidents([&](const Incidents& incidents, const StackTable& table) {
        const auto offer = [&](const auto& list, const auto&... more) {
          for (const auto& incident : list) {
            const auto found = by_process.find({incidents.host, incident.task.pid});
            if (found == by_process.end()) continue;
            found->second.ForEachAround(incident.start_ns, incident.start_ns,
                                        [&](CallInsides* call) { call->Add(incident, more...); });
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

void CallInsides::HighlightWaits(Highlights& highlights) const {
  std::vector<WaitsOfGroup>& ranked = highlights.waits;
  for (const auto& [key, group] : wait_groups_) {
    if (group.sum.ns >= LeastToMentionNs()) ranked.push_back(group);
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const WaitsOfGroup& group) { return group.sum.ns; });
  ranked.resize(std::min(ranked.size(), kMostWaitLines));
  uint64_t others_ns = waited_ns_ + UnlistedWaitingNs();
  for (WaitsOfGroup& group : ranked) {
    others_ns -= group.sum.ns;
    group.longest.cause.stack = FromTheCall(group.longest.cause.stack);
  }
  if (others_ns > LeastToMentionNs() && profile_->samples.waits.were_recorded)
    highlights.other_waits_ns = others_ns;
}

void CallInsides::HighlightSamples(Highlights& highlights) const {
  uint64_t others_ns = 0;
  for (auto& [stack, ns] : SamplesByTime(true)) {
    if (highlights.samples.size() < kMostSampleLines && ns >= LeastToMentionNs())
      highlights.samples.emplace_back(std::move(stack), ns);
    else
      others_ns += ns;
  }
  if (others_ns > LeastToMentionNs()) highlights.other_samples_ns = others_ns;
}

CallInsides::Highlights CallInsides::FindHighlights() const {
  Highlights highlights;
  HighlightWaits(highlights);
  HighlightSamples(highlights);
  const auto shown = absl::MakeSpan(events_).subspan(0, kMostEventLines);
  for (const Event& event : shown) {
    const FunctionInfo& probe = profile_->functions[event.probe];
    highlights.remarks.push_back(absl::StrCat("After ",
                                              FormatDuration(event.start_ns - call_.start_ns), ": ",
                                              probe.name, FormatValues(probe, {event.arguments})));
  }
  if (event_count_ > shown.size())
    highlights.remarks.push_back("… and " + Counted(event_count_ - shown.size(), "more event"));
  if (is_in_go_) highlights.remarks.push_back(NoteOnGoroutine());
  return highlights;
}

std::string CallInsides::WaitsOfGroup::Describe() const {
  return absl::StrCat("Waited ", FormatDuration(sum.ns),
                      sum.count > 1 ? " in " + Counted(sum.count, "wait") : "", ": ",
                      DescribeWait(longest.cause.reason, longest.cause.object),
                      longest.is_unfinished ? ", still at the end" : "");
}

std::string CallInsides::WaitsOfGroup::DescribeEnd() const {
  if (longest.cause.waker == WakerKind::kUnknown) return "";
  return absl::StrCat(sum.count > 1 ? "the longest was ended by " : "woken by ",
                      DescribeWaker(longest.cause.waker, longest.cause.waker_name,
                                    longest.waker.pid, longest.waker.tid));
}

std::string CallInsides::AsText(const std::vector<std::string>& labels, const TextStyle& style,
                                Marks& marks) const {
  const Highlights highlights = FindHighlights();
  std::string text;
  const auto add_stack = [&](const FunctionStack& stack) {
    if (!stack.empty()) text += style.IndentedParagraph("in " + DescribeStack(stack, labels), 2);
  };
  for (const WaitsOfGroup& group : highlights.waits) {
    text += style.IndentedParagraph(group.Describe());
    add_stack(group.longest.cause.stack);
    if (const std::string end = group.DescribeEnd(); !end.empty())
      text += style.IndentedParagraph(end, 2);
    add_stack(group.longest.cause.waker_stack);
  }
  if (highlights.other_waits_ns > 0) {
    text += style.IndentedParagraph(
        absl::StrCat("Waited ", FormatDuration(highlights.other_waits_ns),
                     " in other waits, which may be brief; see --view waits"));
  }
  for (const auto& [stack, ns] : highlights.samples) {
    text += style.IndentedParagraph(absl::StrCat("Ran ", marks.Show({ns, Quality::kEstimate}),
                                                 " in ", DescribeStack(stack, labels)));
  }
  if (highlights.other_samples_ns > 0) {
    text += style.IndentedParagraph(absl::StrCat(
        "Ran ", marks.Show({highlights.other_samples_ns, Quality::kEstimate}), " elsewhere"));
  }
  for (const std::string& remark : highlights.remarks) text += style.IndentedParagraph(remark);
  return text;
}

}  // namespace tracer
