#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

struct ring_buffer;

namespace tracer {

// The reading end of a BPF ring buffer.
class Ring {
 public:
  using Handler = std::function<void(const void* record)>;

  static absl::StatusOr<std::unique_ptr<Ring>> Open(int map_fd);

  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  // Becomes readable when the BPF side asks for a wake-up, not for each record.
  int wakeup_fd() const { return wakeups_.get(); }
  void Drain(const Handler& handle);

 private:
  Ring() = default;

  ring_buffer* ring_ = nullptr;
  const Handler* handler_ = nullptr;
  UniqueFd wakeups_;
};

}  // namespace tracer
