#include "target/hold.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "target/proc.h"
#include "x86/saved_registers.h"

namespace tracer {
namespace {

// With TRACESYSGOOD, a stop at a system call leaves no valid signal behind if we die.
constexpr int kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
constexpr int kAtSystemCall = SIGTRAP | 0x80;
constexpr int kRestart = -513;  // ERESTARTNOINTR: a signal came first.

// Signal handlers may run before the call that we wait for, or never return to it.
constexpr int kMaxStops = 512;

// For copying the largest of programs, on a busy machine.
constexpr uint64_t kTimeToCopyNs = 3'000'000'000;

// The name of a thread that has let go, but counts as the ptracer until it has ended.
constexpr const char* kLeavingName = "tracer-leaving";

// A thread may come straight from one hold to the next, before the first one's thread has ended.
bool Seize(pid_t tid) {
  constexpr uint64_t kPatienceNs = 1'000'000'000;
  constexpr useconds_t kPauseUs = 100;
  const auto try_once = [tid] { return ptrace(PTRACE_SEIZE, tid, nullptr, kOptions) == 0; };
  if (try_once()) return true;
  const uint64_t deadline_ns = MonotonicNs() + kPatienceNs;
  while (NameOfProcess(PtracerOf(tid)) == kLeavingName && MonotonicNs() < deadline_ns)
    usleep(kPauseUs);
  return try_once();
}

// If so, job control must also be the one to continue it.
bool IsJobControl(int stop) { return stop >> 8 == PTRACE_EVENT_STOP && (stop & 0xff) != SIGTRAP; }

bool IsExec(uint64_t number) { return number == SYS_execve || number == SYS_execveat; }

bool IsMapping(uint64_t number) {
  return number == SYS_mmap || number == SYS_mremap || number == SYS_shmat;
}

bool IsEpollWait(uint64_t number) {
  return number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_epoll_pwait2;
}

bool IsFork(uint64_t number) {
  return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

// The kernel withholds a setuid program's privileges if its tracer lacks CAP_SYS_PTRACE.
bool ExecCouldSuffer(pid_t tid, const __ptrace_syscall_info& call) {
  if (HasCapability(CAP_SYS_PTRACE)) return false;
  std::array<char, PATH_MAX + 1> path{};
  const iovec local{path.data(), PATH_MAX};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process.
  const iovec remote{reinterpret_cast<void*>(call.entry.args[0]), PATH_MAX};
  return call.entry.nr != SYS_execve || process_vm_readv(tid, &local, 1, &remote, 1, 0) <= 0 ||
         GrantsPrivileges(
             absl::StrCat(ProcPath(tid, path[0] == '/' ? "root" : "cwd/"), path.data()));
}

}  // namespace

ThreadHold::ThreadHold(pid_t tid) {
  if (!Seize(tid)) return;
  tid_ = tid;
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
}

ThreadHold::~ThreadHold() {
  if (seized() && (stopped_ || WaitForStop()))
    ptrace(PTRACE_DETACH, tid_, nullptr, pending_signal_);
  if (parent_ != 0) ptrace(PTRACE_DETACH, parent_, nullptr, 0);
}

std::optional<int> ThreadHold::WaitForStop(std::optional<uint64_t> deadline_ns) {
  // WNOWAIT leaves a signal, and an exit status, to those they are meant for. An exec gives any
  // thread the id of the main one.
  siginfo_t info{};
  const int flags =
      WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD | (deadline_ns ? WNOHANG : 0);
  constexpr useconds_t kLongestPauseUs = 1000;
  for (useconds_t pause_us = 1;
       TEMP_FAILURE_RETRY(waitid(in_exec_ ? P_ALL : P_PID, tid_, &info, flags)) == 0 &&
       info.si_pid == 0 && MonotonicNs() < deadline_ns.value_or(0);
       pause_us = std::min(2 * pause_us, kLongestPauseUs)) {
    usleep(pause_us);
  }
  if (info.si_code != CLD_TRAPPED) {
    tid_ = 0;
    return std::nullopt;
  }
  tid_ = info.si_pid;
  stopped_ = true;
  pending_signal_ = info.si_status < kAtSystemCall ? info.si_status : 0;
  return info.si_status;
}

std::optional<ThreadHold::Spawned> ThreadHold::HoldWhatItSpawns() {
  bool in_spawn = false;
  int stops = 0;
  while (const std::optional<int> stop = WaitForStop()) {
    const int event = *stop >> 8;
    if (event == PTRACE_EVENT_EXEC) return Spawned{tid_, true};
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) {
      uint64_t child = 0;
      if (ptrace(PTRACE_GETEVENTMSG, tid_, nullptr, &child) != 0) break;
      parent_ = std::exchange(tid_, static_cast<pid_t>(child));
      stopped_ = false;
      return Spawned{tid_, false};
    }
    if (IsJobControl(*stop)) break;
    if (*stop == kAtSystemCall) {
      const __ptrace_syscall_info call = CallAtStop();
      if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
        in_exec_ = IsExec(call.entry.nr);
        in_spawn = in_exec_ || IsFork(call.entry.nr);
        if (in_exec_ && ExecCouldSuffer(tid_, call)) break;
      } else if (in_spawn && call.exit.rval != kRestart) {
        break;
      }
    }
    if (++stops == kMaxStops) break;
    RunToNextCall();
  }
  return std::nullopt;
}

void ThreadHold::WatchCopying(CodeCopies& copies) {
  if (!WaitForStop()) return;
  // Children are not to be held from here.
  ptrace(PTRACE_SETOPTIONS, tid_, nullptr, PTRACE_O_TRACESYSGOOD);
  const uint64_t deadline_ns = MonotonicNs() + kTimeToCopyNs;
  bool has_mapped = false;
  bool is_over = false;
  while (const std::optional<int> stop = WaitForStop(deadline_ns)) {
    if (*stop == SIGTRAP && TakeBackTrap(copies)) pending_signal_ = 0;
    if (*stop == kAtSystemCall) {
      const __ptrace_syscall_info call = CallAtStop();
      if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
        has_mapped |= IsMapping(call.entry.nr);
        copies.BeforeCall(call.entry.nr, call.entry.args);
        if (IsExec(call.entry.nr)) break;
        // Back in its event loop it copies no more, and an ignored signal would end the wait.
        is_over = IsEpollWait(call.entry.nr);
      } else {
        copies.AfterCall();
      }
    }
    if (IsJobControl(*stop)) break;
    if (is_over || (has_mapped && copies.IsDone()) || MonotonicNs() > deadline_ns) {
      LetGoQuietly();
      break;
    }
    RunToNextCall();
  }
}

// PTRACE_DETACH would end a call such as epoll_wait with EINTR. The end of our thread does not.
void ThreadHold::LetGoQuietly() {
  prctl(PR_SET_NAME, kLeavingName);
  ptrace(PTRACE_CONT, std::exchange(tid_, 0), nullptr, std::exchange(pending_signal_, 0));
}

// If it ran into a breakpoint in a copy, it goes back to the instruction that is there now.
bool ThreadHold::TakeBackTrap(CodeCopies& copies) {
  user_regs_struct registers{};
  return ptrace(PTRACE_GETREGS, tid_, nullptr, &registers) == 0 &&
         copies.AfterTrap(RewindToBreakpoint(registers)) &&
         ptrace(PTRACE_SETREGS, tid_, nullptr, &registers) == 0;
}

__ptrace_syscall_info ThreadHold::CallAtStop() const {
  __ptrace_syscall_info call{};
  ptrace(PTRACE_GET_SYSCALL_INFO, tid_, sizeof(call), &call);
  return call;
}

void ThreadHold::RunToNextCall() {
  stopped_ = false;
  ptrace(PTRACE_SYSCALL, tid_, nullptr, std::exchange(pending_signal_, 0));
}

}  // namespace tracer
