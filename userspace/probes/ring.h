#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

struct bpf_map;
struct ring_buffer;

namespace tracer {

// The reading end of a BPF ring buffer.
class Ring {
 public:
  using Handler = std::function<void(const void* record)>;

  static absl::StatusOr<std::unique_ptr<Ring>> Open(const bpf_map* map);

  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  // Becomes readable when the BPF side asks for a wake-up, not for each record.
  int wakeup_fd() const { return wakeups_.get(); }
  // Reads until the ring is empty, and returns true. A target may write faster than we read, so it
  // also ends, with false, once it has read as much as the ring holds. The records that it leaves
  // are newer than this call, and may bring no wake-up.
  bool Drain(const Handler& handle);

 private:
  Ring() = default;

  ring_buffer* ring_ = nullptr;
  uint64_t capacity_bytes_ = 0;
  const Handler* handler_ = nullptr;  // These two are of the drain in progress.
  uint64_t drained_bytes_ = 0;
  UniqueFd wakeups_;
};

}  // namespace tracer
