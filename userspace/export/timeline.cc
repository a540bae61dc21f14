#include "export/timeline.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/status.h"
#include "report/labels.h"
#include "report/value_text.h"
#include "report/wait_text.h"

namespace tracer {
namespace {

// Above any real id, which has 22 bits.
constexpr uint32_t kFirstMadeUpId = 10'000'000;

// The outermost slices of one track so far.
class Occupancy {
 public:
  // Adds the slice if it contains, or lies apart from, each of the others.
  bool TryAdd(uint64_t start_ns, uint64_t end_ns) {
    if (!spans_.empty() && end_ns < spans_.back().end_ns) return false;
    size_t kept = spans_.size();
    uint32_t height = 1;
    // Of two that begin together, readers take the first for the outer.
    while (kept > 0 && spans_[kept - 1].start_ns > start_ns)
      height = std::max(height, spans_[--kept].height + 1);
    if (height > kMostLevels || (kept > 0 && spans_[kept - 1].end_ns > start_ns)) return false;
    spans_.resize(kept);
    spans_.push_back({start_ns, end_ns, height});
    if (spans_.size() == kMostSpans) {
      // As one span they still fit in their caller, and only a rare other slice is turned away.
      const auto older = absl::MakeSpan(spans_).first(kMostSpans / 2);
      spans_[0] = {older.front().start_ns, older.back().end_ns,
                   std::ranges::max(older, {}, &Span::height).height};
      spans_.erase(spans_.begin() + 1, spans_.begin() + kMostSpans / 2);
    }
    return true;
  }

 private:
  struct Span {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    uint32_t height = 0;
  };

  static constexpr size_t kMostSpans = 4096;
  // Perfetto 47 pairs beginnings and ends wrongly beyond 255.
  static constexpr uint32_t kMostLevels = 250;

  std::vector<Span> spans_;
};

class TimelineWriter {
 public:
  TimelineWriter(const ExportInput& input, TimelineFormat& format)
      : profile_(input.report.profile()),
        range_(input.calls.range()),
        filter_(input.calls.filter()),
        shows_waits_(input.shows_waits),
        labels_(ShortLabels(input.report)),
        format_(format),
        rows_of_(profile_.threads.size()) {
    // After an exec a thread is defined again, and the later name is the one that matters.
    for (const Thread& thread : profile_.threads) {
      KnownThread& known = ThreadFor(thread);
      known.thread = thread;
      known.process->name = NameOfProcess(thread);
    }
  }

  // Before all calls.
  void Add(const Incidents& incidents, const StackTable& table, std::string& out) {
    StackCopier copier(table, stacks_);
    for (Wait wait : incidents.waits) {
      if (!shows_waits_) break;
      wait.cause = wait.cause.CopiedBy(copier);
      if (wait.cause.waker == WakerKind::kTraced) ThreadFor(incidents.ThreadOf(wait.waker));
      ThreadFor(incidents.ThreadOf(wait.task)).waits.push_back(std::move(wait));
    }
    for (const Event& event : incidents.events) {
      const FunctionInfo& probe = profile_.functions[event.probe];
      TimelineMark mark{"event", probe.name, event.start_ns};
      for (size_t i = 0; i < event.arguments.size(); ++i)
        mark.details[NameOfParameter(probe, i)] = ValueAsJson(event.arguments[i]);
      format_.AddMark(FirstTrackOf(ThreadFor(incidents.ThreadOf(event.task)), out), mark, out);
    }
  }

  void SortWaits() {
    for (auto& [key, known] : threads_)
      std::ranges::sort(known.waits, std::greater(), &Wait::end_ns);
  }

  void Add(Call call, std::string& out) {
    const uint64_t end_ns = std::min(call.end_ns(), range_.to_ns);
    const bool began_earlier = call.start_ns < range_.from_ns;
    if (rows_of_[call.thread] == nullptr)
      rows_of_[call.thread] = &ThreadFor(profile_.threads[call.thread]);
    AddWaitsUpTo(call.end_ns(), *rows_of_[call.thread], out);
    Row& row = RowFor(*rows_of_[call.thread], call.start_ns, end_ns, out);
    call.start_ns = std::max(call.start_ns, range_.from_ns);
    call.inclusive_ns = end_ns - call.start_ns;
    if (!began_earlier) {
      format_.AddSlice(row.track, profile_.contexts[call.context].function, call, out);
      return;
    }
    if (call.values != nullptr) call.values = &kept_values_.emplace_back(*call.values);
    cut_at_start_.emplace_back(&row.track, call);
  }

  void Finish(std::string& out) {
    for (auto& [key, known] : threads_) AddWaitsUpTo(UINT64_MAX, known, out);
    // These all begin together, and the outer ones came last.
    std::ranges::reverse(cut_at_start_);
    for (const auto& [track, call] : cut_at_start_)
      format_.AddSlice(*track, profile_.contexts[call.context].function, call, out);
  }

 private:
  struct Row {
    Track track;
    Occupancy occupancy;
  };

  struct KnownProcess {
    std::string name;
    std::optional<uint32_t> pid;
  };

  struct KnownThread {
    Thread thread;
    KnownProcess* process = nullptr;
    std::deque<Row> rows;
    std::vector<Wait> waits;  // Those that are yet to be written, the next one last.
  };

  static std::string NameOfProcess(const Thread& thread) {
    return thread.command + (thread.host.empty() ? "" : " on " + thread.host);
  }

  KnownThread& ThreadFor(const Thread& thread) {
    KnownThread& known = threads_[{thread.host, thread.pid, thread.tid}];
    if (known.process != nullptr) return known;
    known.thread = thread;
    known.process =
        &processes_.try_emplace({thread.host, thread.pid}, KnownProcess{NameOfProcess(thread)})
             .first->second;
    return known;
  }

  Row& AddRow(KnownThread& known, std::string& out) {
    const Thread& thread = known.thread;
    KnownProcess& process = *known.process;
    const bool is_first = !process.pid;
    if (is_first) process.pid = Unique(thread.pid, pids_);
    const size_t earlier = known.rows.size();
    Row& row = known.rows.emplace_back(
        Row{{track_count_++, *process.pid, Unique(thread.tid, tids_), process.name,
             earlier == 0 ? thread.name
                          : absl::StrCat(thread.name, " ", thread.tid, ", row ", earlier + 1),
             is_first}});
    format_.AddTrack(row.track, out);
    return row;
  }

  const Track& FirstTrackOf(KnownThread& known, std::string& out) {
    return (known.rows.empty() ? AddRow(known, out) : known.rows[0]).track;
  }

  Row& RowFor(KnownThread& known, uint64_t start_ns, uint64_t end_ns, std::string& out) {
    for (Row& row : known.rows) {
      if (row.occupancy.TryAdd(start_ns, end_ns)) return row;
    }
    Row& row = AddRow(known, out);
    row.occupancy.TryAdd(start_ns, end_ns);
    return row;
  }

  void AddWaitsUpTo(uint64_t end_ns, KnownThread& known, std::string& out) {
    for (; !known.waits.empty() && known.waits.back().end_ns() <= end_ns; known.waits.pop_back())
      AddWait(known.waits.back(), known, out);
  }

  void AddWait(const Wait& wait, KnownThread& known, std::string& out) {
    // A little inside, so that it nests in the calls that were cut at the same times.
    constexpr uint64_t kMarginNs = 2;
    const NamedCause cause = NamedCause::Of(wait.cause, stacks_, profile_);
    TimelineMark mark{"wait", absl::StrCat("wait: ", KindOfWait(cause.reason)),
                      std::max(wait.start_ns, range_.from_ns + kMarginNs),
                      Minus(std::min(wait.end_ns(), range_.to_ns), kMarginNs)};
    if (mark.end_ns <= mark.start_ns + kMarginNs) return;
    for (const auto& [name, text] :
         {std::pair("object", cause.object),
          {"stack", DescribeStack(cause.stack, labels_)},
          {"waker", DescribeWaker(cause.waker, cause.waker_name, wait.waker.pid, wait.waker.tid)},
          {"waker_stack", DescribeStack(cause.waker_stack, labels_)}}) {
      if (!text.empty()) mark.details[name] = text;
    }
    const Track& track = RowFor(known, mark.start_ns, mark.end_ns, out).track;
    format_.AddMark(track, mark, out);
    if (cause.waker != WakerKind::kTraced || wait.end_ns() > range_.to_ns) return;
    KnownThread& waker =
        ThreadFor({.pid = wait.waker.pid, .tid = wait.waker.tid, .host = known.thread.host});
    if (!filter_.Matches(waker.thread)) return;
    // An arrow leads to the start of a slice, so each of its ends is an instant of its own.
    ++arrow_count_;
    format_.AddMark(
        FirstTrackOf(waker, out),
        {.category = "wait", .name = "wakes", .start_ns = mark.end_ns - 2, .arrow = arrow_count_},
        out);
    format_.AddMark(track,
                    {.category = "wait",
                     .name = "woken",
                     .start_ns = mark.end_ns - 1,
                     .arrow = arrow_count_,
                     .ends_arrow = true},
                    out);
  }

  uint32_t Unique(uint32_t id, std::set<uint32_t>& used) {
    return used.insert(id).second ? id : next_made_up_id_++;
  }

  const Profile& profile_;
  const TimeRange range_;
  const ThreadFilter& filter_;
  const bool shows_waits_;
  const std::vector<std::string> labels_;
  TimelineFormat& format_;
  std::map<std::pair<std::string, uint32_t>, KnownProcess> processes_;
  std::map<std::tuple<std::string, uint32_t, uint32_t>, KnownThread> threads_;
  std::vector<KnownThread*> rows_of_;  // By ThreadId.
  std::set<uint32_t> pids_;
  std::set<uint32_t> tids_;
  uint32_t next_made_up_id_ = kFirstMadeUpId;
  uint32_t track_count_ = 0;
  uint64_t arrow_count_ = 0;
  StackTable stacks_;  // Of the waits.
  std::vector<std::pair<const Track*, Call>> cut_at_start_;
  std::deque<CallValues> kept_values_;
};

}  // namespace

absl::Status WriteTimeline(const ExportInput& input, TimelineFormat& format, const Sink& sink) {
  constexpr size_t kBytesPerWrite = 1 << 20;
  TimelineWriter writer(input, format);
  std::string out;
  const auto flush_if_full = [&] {
    if (out.size() < kBytesPerWrite) return absl::OkStatus();
    absl::Status written = sink(out);
    out.clear();
    return written;
  };
  RETURN_IF_ERROR(
      input.calls.ForEachIncidents([&](const Incidents& incidents, const StackTable& table) {
        writer.Add(incidents, table, out);
        return flush_if_full();
      }));
  writer.SortWaits();
  const auto write = [&](absl::Span<const Call> calls) {
    for (const Call& call : calls) {
      writer.Add(call, out);
      RETURN_IF_ERROR(flush_if_full());
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(input.calls.ForEachBatch(write));
  writer.Finish(out);
  return sink(out);
}

}  // namespace tracer
