#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "base/unique_fd.h"
#include "profile/profile.h"
#include "tracefile/call_codec.h"
#include "tracefile/chunks.h"
#include "tracefile/profile_codec.h"

namespace tracer {

// Writes a profile as it grows. After a failed write it writes nothing more until Rescue.
class TraceWriter {
 public:
  // Writes the header and what `profile` defines so far. `profile` must outlive the writer.
  TraceWriter(UniqueFd file, const Profile& profile);

  void AddCall(const Call& call) {
    calls_.Add(call);
    if (calls_.is_full()) FlushCalls();
  }

  // Writes the calls so far, and what was measured since the last update.
  void WriteUpdate(const Measurements& measured, const ClockSamples& samples = {},
                   const Incidents& incidents = {});
  // Whole chunks from a ChunkEncoder. The file must define all that they refer to.
  void WriteEncoded(absl::string_view chunks);

  // Goes on in another file, as if it were new.
  void BeginFile(UniqueFd file);
  // With about what the calls that are yet to be written will take.
  uint64_t file_bytes() const { return chunk_ends_.back() + kUsualCallBytes * calls_.size(); }

  // After a failed write: makes room for the whole profile by giving up the latest calls.
  absl::Status Rescue();

  // The first failure.
  const absl::Status& status() const { return status_; }

 private:
  static constexpr size_t kUsualCallBytes = 5;

  void FlushCalls();
  void WriteChunk(ChunkKind kind, absl::string_view message);

  UniqueFd file_;
  const Profile& profile_;
  ChunkEncoder chunks_;
  UpdateEncoder updates_;
  CallEncoder calls_;
  absl::Status status_;
  std::vector<uint64_t> chunk_ends_;
};

// A whole trace file with no single calls in it.
absl::StatusOr<std::string> EncodeTotals(const Profile& profile);

}  // namespace tracer
