#include "export/timeline.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/status.h"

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
        format_(format),
        rows_of_(profile_.threads.size()) {
    // After an exec a thread is defined again, and the later name is the one that matters.
    for (const Thread& thread : profile_.threads) {
      processes_[{thread.host, thread.pid}].name =
          thread.command + (thread.host.empty() ? "" : " on " + thread.host);
      threads_[{thread.host, thread.pid, thread.tid}].name = thread.name;
    }
  }

  void Add(Call call, std::string& out) {
    const uint64_t end_ns = std::min(call.end_ns(), range_.to_ns);
    const bool began_earlier = call.start_ns < range_.from_ns;
    Row& row = RowFor(call.thread, call.start_ns, end_ns, out);
    call.start_ns = std::max(call.start_ns, range_.from_ns);
    call.inclusive_ns = end_ns - call.start_ns;
    if (!began_earlier) {
      format_.AddSlice(row.track, profile_.contexts[call.context].function, call, out);
      return;
    }
    if (call.values != nullptr) call.values = &kept_values_.emplace_back(*call.values);
    cut_at_start_.emplace_back(&row.track, call);
  }

  // These all begin together, and the outer ones came last.
  void Finish(std::string& out) {
    std::ranges::reverse(cut_at_start_);
    for (const auto& [track, call] : cut_at_start_)
      format_.AddSlice(*track, profile_.contexts[call.context].function, call, out);
  }

 private:
  struct Row {
    Track track;
    Occupancy occupancy;
  };

  struct KnownThread {
    std::string name;
    std::deque<Row> rows;
  };

  struct KnownProcess {
    std::string name;
    std::optional<uint32_t> pid;
  };

  Row& RowFor(ThreadId id, uint64_t start_ns, uint64_t end_ns, std::string& out) {
    const Thread& thread = profile_.threads[id];
    if (rows_of_[id] == nullptr) rows_of_[id] = &threads_[{thread.host, thread.pid, thread.tid}];
    KnownThread& known = *rows_of_[id];
    for (Row& row : known.rows) {
      if (row.occupancy.TryAdd(start_ns, end_ns)) return row;
    }
    KnownProcess& process = processes_[{thread.host, thread.pid}];
    const bool is_first = !process.pid;
    if (is_first) process.pid = Unique(thread.pid, pids_);
    const size_t earlier = known.rows.size();
    Row& row = known.rows.emplace_back(
        Row{{track_count_++, *process.pid, Unique(thread.tid, tids_), process.name,
             earlier == 0 ? known.name
                          : absl::StrCat(known.name, " ", thread.tid, ", row ", earlier + 1),
             is_first}});
    row.occupancy.TryAdd(start_ns, end_ns);
    format_.AddTrack(row.track, out);
    return row;
  }

  uint32_t Unique(uint32_t id, std::set<uint32_t>& used) {
    return used.insert(id).second ? id : next_made_up_id_++;
  }

  const Profile& profile_;
  const TimeRange range_;
  TimelineFormat& format_;
  std::map<std::pair<std::string, uint32_t>, KnownProcess> processes_;
  std::map<std::tuple<std::string, uint32_t, uint32_t>, KnownThread> threads_;
  std::vector<KnownThread*> rows_of_;  // By ThreadId.
  std::set<uint32_t> pids_;
  std::set<uint32_t> tids_;
  uint32_t next_made_up_id_ = kFirstMadeUpId;
  uint32_t track_count_ = 0;
  std::vector<std::pair<const Track*, Call>> cut_at_start_;
  std::deque<CallValues> kept_values_;
};

}  // namespace

absl::Status WriteTimeline(const ExportInput& input, TimelineFormat& format, const Sink& sink) {
  constexpr size_t kBytesPerWrite = 1 << 20;
  TimelineWriter writer(input, format);
  std::string out;
  const auto write = [&](absl::Span<const Call> calls) {
    for (const Call& call : calls) {
      writer.Add(call, out);
      if (out.size() < kBytesPerWrite) continue;
      RETURN_IF_ERROR(sink(out));
      out.clear();
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(input.calls.ForEachBatch(write));
  writer.Finish(out);
  return sink(out);
}

}  // namespace tracer
