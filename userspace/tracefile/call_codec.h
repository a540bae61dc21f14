// Between calls and the columns that store them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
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

  // The message for the calls added since the last one. It lasts until the next.
  absl::string_view Take();

 private:
  std::unique_ptr<wire::Calls> columns_;
  std::string message_;
  size_t size_ = 0;
  uint64_t previous_end_ns_ = 0;
  uint32_t previous_depth_ = 0;
};

struct CallBatch {
  std::vector<Call> calls;
  std::vector<CallValues> values;  // What the calls point to.
};

// Fails, saying what is wrong, unless every call refers to what `profile` defines.
absl::StatusOr<CallBatch> DecodeCalls(absl::string_view message, const Profile& profile);

}  // namespace tracer
