#include "record/remap_watch.h"

#include <poll.h>

#include <array>

#include "base/priority.h"
#include "base/status.h"
#include "probes/notices.h"
#include "target/hold.h"
#include "target/proc.h"

namespace tracer {
namespace {

std::string WhyNotSeized(pid_t ptracer) {
  return ptracer == 0 ? "that needs sudo or CAP_SYS_PTRACE"
                      : absl::StrCat(DescribeProcess(ptracer), " is attached to it; detach that");
}

}  // namespace

absl::StatusOr<std::unique_ptr<RemapWatch>> RemapWatch::Start(Programs& programs,
                                                              ArmingThread& arming,
                                                              Warnings& warnings) {
  ASSIGN_OR_RETURN(Pipe stop, MakePipe());
  return std::make_unique<RemapWatch>(programs, arming, warnings, std::move(stop));
}

RemapWatch::RemapWatch(Programs& programs, ArmingThread& arming, Warnings& warnings, Pipe stop)
    : programs_(programs),
      arming_(arming),
      warnings_(warnings),
      stop_(std::move(stop)),
      listener_([this] { Listen(); }) {}

RemapWatch::~RemapWatch() {
  // A child that has yet to exec shares the pipe, so closing it would not do.
  WriteAll(stop_.write_end.get(), "!").IgnoreError();
}

void RemapWatch::Listen() {
  const auto restore_priority = UsePriorityForNow(Priority::kRaised);
  Ring& notices = programs_.remap_notices();
  std::array<pollfd, 2> events = {{{stop_.read_end.get(), POLLIN}, {notices.wakeup_fd(), POLLIN}}};
  while (events[0].revents == 0) {
    poll(events.data(), events.size(), -1);
    std::erase_if(holds_, [](const std::future<void>& hold) {
      return hold.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    notices.Drain([this](const void* record) { Answer(std::get<GateWait>(DecodeNotice(record))); });
  }
}

void RemapWatch::Answer(const GateWait& remap) {
  // A hold can disturb the other threads, so there must be none without need.
  if (remap.range.start != 0 && !programs_.processes().MayHaveCodeWithin(remap.pid, remap.range)) {
    programs_.gates().OpenUnheld(remap);
    return;
  }
  try {
    holds_.push_back(std::async(std::launch::async, [this, remap] { HoldAndClean(remap); }));
  } catch (const std::system_error&) {
    programs_.gates().OpenUnheld(remap);
    WarnOfBreakpointsInCopy(remap.pid, "tracer could not start a thread");
  }
}

void RemapWatch::HoldAndClean(const GateWait& remap) {
  const pid_t pid = remap.pid;
  Gates& gates = programs_.gates();
  if (!gates.Claim(remap)) {
    WarnOfBreakpointsInCopy(pid, "tracer was stopped, or got no CPU in time");
    return NoteReplaced(pid, remap.range);
  }
  ThreadHold hold(pid, remap.tid);
  if (!hold.seized()) {
    const pid_t ptracer = PtracerOf(remap.tid);
    gates.OpenUnheld(remap);
    // Another tracer takes ours out too.
    if (!RunSameProgram(ptracer, getpid())) WarnOfBreakpointsInCopy(pid, WhyNotSeized(ptracer));
    return NoteReplaced(pid, remap.range);
  }
  gates.OpenHeld(remap);
  CodeCopies copies(pid, remap.tid,
                    arming_.Ask([pid](ProcessArmer& armer) { return armer.ProbedCodeOf(pid); }),
                    [this, pid](const AddressRange& range) { NoteReplaced(pid, range); });
  hold.WatchCopying(copies);
  if (copies.HasFailed()) {
    WarnOfBreakpointsInCopy(pid, "the copy cannot be written to");
  } else if (copies.AwaitsFilling() && FindLiveThread(pid)) {
    WarnOfBreakpointsInCopy(pid, "the memory was still empty when it was let go");
  }
}

void RemapWatch::NoteReplaced(pid_t pid, const AddressRange& range) {
  arming_.Ask([&](ProcessArmer& armer) { armer.NoteReplaced(pid, range); });
}

void RemapWatch::WarnOfBreakpointsInCopy(pid_t pid, absl::string_view why) {
  warnings_.Add(
      absl::StrCat("process ", pid,
                   " mapped memory over its code. If it puts a copy of that code there, it may ",
                   "die of SIGTRAP, since the probes could not be taken out: ", why));
}

}  // namespace tracer
