#include "probes/preempter.h"

#include <poll.h>
#include <sched.h>

#include <array>

#include "base/priority.h"
#include "base/status.h"

namespace tracer {

absl::StatusOr<std::unique_ptr<Preempter>> Preempter::Start(Ring& requests) {
  ASSIGN_OR_RETURN(Pipe stop, MakePipe());
  return std::make_unique<Preempter>(requests, std::move(stop));
}

Preempter::Preempter(Ring& requests, Pipe stop)
    : requests_(requests), stop_(std::move(stop)), listener_([this] { Listen(); }) {}

Preempter::~Preempter() { WriteAll(stop_.write_end.get(), "!").IgnoreError(); }

void Preempter::Listen() {
  // Either may be refused. The target then waits until the scheduler finds it to be our turn.
  const auto restore_priority = UsePriorityForNow(Priority::kRaised);
  const sched_param lowest_real_time{.sched_priority = 1};
  sched_setscheduler(0, SCHED_FIFO, &lowest_real_time);
  std::array<pollfd, 2> events = {
      {{stop_.read_end.get(), POLLIN}, {requests_.wakeup_fd(), POLLIN}}};
  while (events[0].revents == 0) {
    poll(events.data(), events.size(), -1);
    requests_.Drain([](const void* record) {
      cpu_set_t only;
      CPU_ZERO(&only);
      CPU_SET(*static_cast<const uint32_t*>(record), &only);
      // It returns on that CPU.
      sched_setaffinity(0, sizeof(only), &only);
    });
  }
}

}  // namespace tracer
