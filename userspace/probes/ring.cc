#include "probes/ring.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include <cerrno>

#include "base/status.h"

namespace tracer {

absl::StatusOr<std::unique_ptr<Ring>> Ring::Open(const bpf_map* map) {
  const int map_fd = bpf_map__fd(map);
  std::unique_ptr<Ring> ring(new Ring);
  ring->capacity_bytes_ = bpf_map__max_entries(map);
  const auto on_record = [](void* context, void* record, size_t size) {
    Ring& self = *static_cast<Ring*>(context);
    (*self.handler_)(record);
    self.drained_bytes_ += size;
    // Only an error makes libbpf stop early. It still takes this record as read.
    return self.drained_bytes_ < self.capacity_bytes_ ? 0 : -EAGAIN;
  };
  ring->ring_ = ring_buffer__new(map_fd, on_record, ring.get(), nullptr);
  if (ring->ring_ == nullptr) return ErrnoError("cannot map the ring buffer");

  // The ring itself is readable whenever it is not empty. Edges leave only the BPF side's wake-ups.
  ring->wakeups_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{.events = EPOLLIN | EPOLLET};
  if (epoll_ctl(ring->wakeup_fd(), EPOLL_CTL_ADD, map_fd, &event) != 0) {
    return ErrnoError("cannot watch the ring buffer");
  }
  return ring;
}

Ring::~Ring() { ring_buffer__free(ring_); }

bool Ring::Drain(const Handler& handle) {
  epoll_event event{};
  epoll_wait(wakeup_fd(), &event, 1, 0);
  handler_ = &handle;
  drained_bytes_ = 0;
  ring_buffer__consume(ring_);
  handler_ = nullptr;
  return drained_bytes_ < capacity_bytes_;
}

}  // namespace tracer
