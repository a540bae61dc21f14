// Keeps the latest calls and incidents in memory, and writes them out as a *snapshot* when a call
// was too slow. It keeps them as the chunks of a trace file, which are small and of known size.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "os/user_files.h"
#include "record/run_state.h"
#include "tracefile/writer.h"

namespace tracer {

struct SnapshotOptions {
  bool is_on = false;
  uint64_t least_gap_ns = 10'000'000'000;
  uint32_t files_kept = 20;
};

class FlightRecorder {
 public:
  // Snapshots go beside `output`. The profile has the definitions, and must outlive this.
  FlightRecorder(const SnapshotOptions& options, std::string output, Profile& profile)
      : options_(options), output_(std::move(output)), profile_(profile) {}

  // With `is_kept` false it may still lead to a snapshot.
  void AddCall(const Call& call, bool is_kept);
  void AddUpdate(const Measurements& measured, const ClockSamples& samples,
                 const Incidents& incidents);
  // After the update that ends at that state.
  void EndInterval(const RunState& state);

  bool has_slow_call() const { return slow_.has_value(); }
  // A slow call that comes soon after a snapshot waits for the next.
  bool IsDue(uint64_t elapsed_ns) const { return slow_ && elapsed_ns >= next_allowed_ns_; }
  // Between two intervals. Returns what to tell the user.
  absl::StatusOr<std::string> Save();
  const std::deque<std::string>& saved() const { return saved_; }
  // Before the profile's threads get new ids.
  void Clear();

 private:
  struct Interval {
    RunState from;
    std::string chunks;
  };
  struct SlowCalls {
    Call slowest;  // Without its values.
    uint64_t first_start_ns = 0;
    uint64_t first_end_ns = 0;
    uint64_t count = 0;
  };

  void AddChunk(ChunkKind kind, absl::string_view message);
  void DropOldest();
  absl::Status Write(UniqueFd file, const SlowCalls& slow, const std::string& reason);

  const SnapshotOptions options_;
  const std::string output_;
  Profile& profile_;
  UserFiles files_;
  CallEncoder calls_;
  ChunkEncoder encoder_;
  std::deque<Interval> intervals_;
  Interval current_;
  size_t bytes_ = 0;  // Of those that have ended.
  std::optional<SlowCalls> slow_;
  uint64_t next_allowed_ns_ = 0;
  std::deque<std::string> saved_;
};

}  // namespace tracer
