// Between calls and the columns that store them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "profile/profile.h"

namespace tracer {

namespace wire {
class Calls;
}

class CallEncoder {
 public:
  CallEncoder();
  CallEncoder(CallEncoder&& other) noexcept;
  ~CallEncoder();

  void Add(const Call& call);
  size_t size() const { return size_; }
  bool is_full() const { return size_ == kCallsPerChunk; }

  // The message for the calls added since the last one. It lasts until the next.
  absl::string_view Take();

 private:
  static constexpr size_t kCallsPerChunk = 1 << 16;

  std::unique_ptr<wire::Calls> columns_;
  std::string message_;
  size_t size_ = 0;
  uint64_t previous_end_ns_ = 0;
  uint32_t previous_depth_ = 0;
};

// Keeps its memory from one message to the next, since fresh pages cost as much as decoding.
class CallDecoder {
 public:
  CallDecoder();
  ~CallDecoder();

  // The calls last until the next message. Fails, saying what is wrong, unless every call refers to
  // what `profile` defines.
  absl::StatusOr<absl::Span<const Call>> Decode(absl::string_view message, const Profile& profile);

 private:
  absl::Status DecodeSparseColumns();

  std::unique_ptr<wire::Calls> columns_;
  std::vector<Call> calls_;
  std::vector<CallValues> values_;  // What the calls point to.
};

}  // namespace tracer
