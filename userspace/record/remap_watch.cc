#include "record/remap_watch.h"

#include <poll.h>

#include <array>
#include <mutex>

#include "base/priority.h"
#include "base/status.h"
#include "probes/notices.h"
#include "target/hold.h"
#include "target/proc.h"

namespace tracer {
namespace {

void WarnOfBreakpointsInCopy(Armer& armer, pid_t pid, absl::string_view why) {
  armer.warnings().Add(
      absl::StrCat("process ", pid,
                   " mapped memory over its code. If it puts a copy of that code there, it may ",
                   "die of SIGTRAP, since the probes could not be taken out: ", why));
}

std::string WhyNotSeized(pid_t ptracer) {
  return ptracer == 0 ? "that needs sudo or CAP_SYS_PTRACE"
                      : absl::StrCat(DescribeProcess(ptracer), " is attached to it; detach that");
}

void HoldAndClean(HoldThreads::Access& access, const GateWait& remap) {
  const auto pid = remap.pid;
  const auto tid = remap.tid;
  std::optional<ThreadHold> hold;  // Before the lock, since letting go may wait.
  std::shared_lock lock(access.mutex);
  if (access.has_ended) return;
  const bool in_time = access.programs.gates().Claim(remap);
  const bool seized = in_time && hold.emplace(tid).seized();
  const pid_t ptracer = seized ? 0 : PtracerOf(tid);
  seized ? access.programs.gates().OpenHeld(remap) : access.programs.gates().OpenUnheld(remap);
  if (!seized) {
    if (!in_time) {
      WarnOfBreakpointsInCopy(access.armer, pid, "tracer was stopped, or got no CPU in time");
    } else if (!RunSameProgram(ptracer, getpid())) {  // Another tracer takes ours out too.
      WarnOfBreakpointsInCopy(access.armer, pid, WhyNotSeized(ptracer));
    }
    access.armer.NoteReplaced(pid, remap.range);
    return;
  }
  CodeCopies copies(pid, tid, access.armer.ProbedCodeOf(pid), [&](const AddressRange& range) {
    const std::shared_lock while_noting(access.mutex);
    if (!access.has_ended) access.armer.NoteReplaced(pid, range);
  });
  lock.unlock();
  hold->WatchCopying(copies);
  lock.lock();
  if (access.has_ended) return;
  if (copies.HasFailed()) {
    WarnOfBreakpointsInCopy(access.armer, pid, "the copy cannot be written to");
  } else if (copies.AwaitsFilling() && FindLiveThread(pid)) {
    WarnOfBreakpointsInCopy(access.armer, pid, "the memory was still empty when it was let go");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<RemapWatch>> RemapWatch::Start(Programs& programs, Armer& armer,
                                                              HoldThreads& holds) {
  ASSIGN_OR_RETURN(Pipe stop, MakePipe());
  return std::make_unique<RemapWatch>(programs, armer, holds, std::move(stop));
}

RemapWatch::RemapWatch(Programs& programs, Armer& armer, HoldThreads& holds, Pipe stop)
    : programs_(programs), armer_(armer), holds_(holds), stop_(std::move(stop)), listener_([this] {
        Listen();
      }) {}

RemapWatch::~RemapWatch() {
  // A child that has yet to exec shares the pipe, so closing it would not do.
  WriteAll(stop_.write_end.get(), "!").IgnoreError();
}

void RemapWatch::Listen() {
  const auto restore_priority = RaisePriorityForNow();
  Ring& notices = programs_.remap_notices();
  std::array<pollfd, 2> events = {{{stop_.read_end.get(), POLLIN}, {notices.wakeup_fd(), POLLIN}}};
  while (events[0].revents == 0) {
    poll(events.data(), events.size(), -1);
    notices.Drain([this](const void* record) { Answer(std::get<GateWait>(DecodeNotice(record))); });
  }
}

void RemapWatch::Answer(const GateWait& remap) {
  const auto pid = remap.pid;
  // A hold can disturb the other threads, so there must be none without need.
  if (remap.range.start != 0 && !programs_.processes().MayHaveCodeWithin(pid, remap.range)) {
    programs_.gates().OpenUnheld(remap);
    return;
  }
  if (!holds_.Start(remap, [remap](HoldThreads::Access& access) { HoldAndClean(access, remap); }))
    WarnOfBreakpointsInCopy(armer_, pid, "tracer could not start a thread");
}

}  // namespace tracer
