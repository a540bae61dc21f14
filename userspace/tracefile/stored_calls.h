// The single calls and incidents in a trace file, to go through as often as need be.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "profile/thread_filter.h"

namespace tracer {

// From the start of the run.
struct TimeRange {
  uint64_t from_ns = 0;
  uint64_t to_ns = UINT64_MAX;

  bool is_whole() const { return from_ns == 0 && to_ns == UINT64_MAX; }
};

class StoredCalls {
 public:
  using Visitor = std::function<absl::Status(absl::Span<const Call>)>;

  // `profile` is what was read from `path`, and must outlive this.
  StoredCalls(std::string path, const Profile& profile, ThreadFilter filter = {},
              TimeRange range = {})
      : path_(std::move(path)), profile_(profile), filter_(std::move(filter)), range_(range) {}

  // Gets the share that is done.
  void OnProgress(std::function<void(double)> progress) { progress_ = std::move(progress); }
  const TimeRange& range() const { return range_; }
  const ThreadFilter& filter() const { return filter_; }

  // The calls of the wanted threads that overlap the range, in the order they ended.
  absl::Status ForEachBatch(const Visitor& visit) const;
  absl::Status ForEach(const std::function<void(const Call&)>& visit) const;

  // Likewise, but in no order, and with the samples of all threads. The table has their stacks.
  using IncidentsVisitor = std::function<absl::Status(const Incidents&, const StackTable&)>;
  absl::Status ForEachIncidents(const IncidentsVisitor& visit) const;

 private:
  std::string path_;
  const Profile& profile_;
  ThreadFilter filter_;
  TimeRange range_;
  std::function<void(double)> progress_;
};

}  // namespace tracer
