#include "target/hold.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <tuple>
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
constexpr uint64_t kSpinForStopNs = 200'000;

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

ThreadHold::ThreadHold(pid_t pid, pid_t tid) : pid_(pid) {
  if (!Seize(tid)) return;
  tid_ = tid;
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
}

bool ThreadHold::Release() {
  // Detaching fails if it was killed since it stopped. Its death shows the next time.
  if (CurrentStop() && ptrace(PTRACE_DETACH, tid_, nullptr, pending_signal_) == 0) tid_ = 0;
  stop_at_exec_.reset();
  if (seized() || !parent_) return !seized();
  std::tie(pid_, tid_) = *std::exchange(parent_, std::nullopt);
  return Release();
}

std::optional<int> ThreadHold::CurrentStop() {
  if (!seized()) return std::nullopt;
  if (stop_at_exec_) return stop_at_exec_;
  // WNOWAIT leaves a signal, and an exit status, to those they are meant for.
  constexpr int kFlags = WEXITED | WNOHANG | __WALL | __WNOTHREAD;
  siginfo_t info{};
  if (waitid(P_PID, tid_, &info, kFlags | WSTOPPED | WNOWAIT) != 0) {
    // An exec gives any thread the id of the main one.
    tid_ = in_spawn_ && tid_ != pid_ ? pid_ : 0;
    return CurrentStop();
  }
  if (info.si_pid == 0) return std::nullopt;
  if (info.si_code == CLD_TRAPPED) {
    pending_signal_ = info.si_status < kAtSystemCall ? info.si_status : 0;
    const int stop = info.si_status;
    // Where the exec has changed the thread's id, ptrace fails until this stop has been taken.
    if (stop >> 8 == PTRACE_EVENT_EXEC) {
      waitid(P_PID, tid_, &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
      stop_at_exec_ = stop;
    }
    return stop;
  }
  // Its parent hears of the death only once we have taken note. Our own child's is not ours to
  // take.
  if (tid_ != pid_ || ParentOf(pid_) != getpid()) waitid(P_PID, tid_, &info, kFlags);
  tid_ = 0;
  return std::nullopt;
}

std::optional<int> ThreadHold::WaitForStop(uint64_t deadline_ns) {
  constexpr useconds_t kLongestPauseUs = 1000;
  for (useconds_t pause_us = 1;; pause_us = std::min(2 * pause_us, kLongestPauseUs)) {
    const std::optional<int> stop = CurrentStop();
    if (stop || !seized() || MonotonicNs() >= deadline_ns) return stop;
    usleep(pause_us);
  }
}

bool ThreadHold::StopsQuietly() {
  constexpr uint64_t kPatienceNs = 1'000'000'000;
  const std::optional<int> stop = WaitForStop(MonotonicNs() + kPatienceNs);
  return stop == kAtSystemCall || (stop && *stop >> 8 != 0 && !IsJobControl(*stop));
}

bool ThreadHold::RunToSpawn() {
  while (const std::optional<int> stop = CurrentStop()) {
    if (!GoesOnToSpawn(*stop)) return true;
    is_interrupted_ |= pending_signal_ != 0;
    RunToNextCall();
    // A fork starts over at each signal. Under a fast timer it gets through only if all the stops
    // of one attempt fit between two signals, and a sleep here would take too long for that.
    const uint64_t until_ns = MonotonicNs() + kSpinForStopNs;
    while (is_interrupted_ && seized() && !CurrentStop() && MonotonicNs() < until_ns) sched_yield();
  }
  return !seized();
}

bool ThreadHold::GoesOnToSpawn(int stop) {
  const int event = stop >> 8;
  if (event == PTRACE_EVENT_EXEC) {
    spawned_ = {pid_, true};
    return false;
  }
  if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) {
    if (uint64_t child = 0; ptrace(PTRACE_GETEVENTMSG, tid_, nullptr, &child) == 0) {
      parent_ = {pid_, tid_};
      pid_ = tid_ = static_cast<pid_t>(child);
      spawned_ = {pid_, false};
    }
    return false;
  }
  if (IsJobControl(stop)) return false;
  if (stop == kAtSystemCall) {
    const __ptrace_syscall_info call = CallAtStop();
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
      in_spawn_ = IsExec(call.entry.nr) || IsFork(call.entry.nr);
      if (IsExec(call.entry.nr) && ExecCouldSuffer(tid_, call)) return false;
    } else if (in_spawn_ && call.exit.rval != kRestart) {
      return false;
    }
  }
  return ++stops_ < kMaxStops;
}

void ThreadHold::WatchCopying(CodeCopies& copies) {
  const uint64_t deadline_ns = MonotonicNs() + kTimeToCopyNs;
  if (!WaitForStop(deadline_ns)) return;
  // Children are not to be held from here.
  ptrace(PTRACE_SETOPTIONS, tid_, nullptr, PTRACE_O_TRACESYSGOOD);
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
  Release();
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
  ptrace(PTRACE_SYSCALL, tid_, nullptr, std::exchange(pending_signal_, 0));
}

}  // namespace tracer
