#include "probes/ring.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include "base/status.h"

namespace tracer {

absl::StatusOr<std::unique_ptr<Ring>> Ring::Open(int map_fd) {
  std::unique_ptr<Ring> ring(new Ring);
  const auto on_record = [](void* self, void* record, size_t /*size*/) {
    (*static_cast<Ring*>(self)->handler_)(record);
    return 0;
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

void Ring::Drain(const Handler& handle) {
  epoll_event event{};
  epoll_wait(wakeup_fd(), &event, 1, 0);
  handler_ = &handle;
  ring_buffer__consume(ring_);
  handler_ = nullptr;
}

}  // namespace tracer
