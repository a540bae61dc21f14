#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <optional>

#include "target/code_copies.h"

namespace tracer {

// Keeps a thread of another process from running, through ptrace, which its parent does not see
// and which the kernel undoes if we die. The thread is traced only for this moment, so debuggers
// and LeakSanitizer can trace it at any other.
//
// A signal that the process ignores is queued all the same while one of its threads is traced, and
// would end the epoll_wait of another with EINTR. So hold only a thread that is alone, or about to
// be, or that would otherwise die.
//
// A hold belongs to the thread of ours that made it, and ends with that thread at the latest.
class ThreadHold {
 public:
  // The thread must be in no system call, which this would interrupt.
  ThreadHold(pid_t pid, pid_t tid);
  ThreadHold(const ThreadHold&) = delete;
  ThreadHold& operator=(const ThreadHold&) = delete;

  // If so, it will stop before it runs on. It fails where a debugger is attached.
  bool seized() const { return tid_ != 0; }
  // On its way to the spawn.
  int stops() const { return stops_; }

  struct Spawned {
    pid_t pid = 0;
    bool by_exec = false;
  };

  // These two never wait, so that one thread can have many holds. Call each until it returns true.
  // The first lets the thread run through its next fork or exec, and holds the new program, or the
  // child too.
  bool RunToSpawn();
  bool Release();

  // Waits a moment for it to stop. Returns whether it has, for us and not for a signal.
  bool StopsQuietly();

  // Nothing if the fork or exec failed, or could not be held without harm.
  const std::optional<Spawned>& spawned() const { return spawned_; }

  // Lets the thread run through a system call that maps memory, and on until `copies` is done or
  // a few seconds have passed. The calling thread must then end, which is what lets it go.
  void WatchCopying(CodeCopies& copies);

 private:
  __ptrace_syscall_info CallAtStop() const;
  bool GoesOnToSpawn(int stop);
  void RunToNextCall();
  void LetGoQuietly();
  bool TakeBackTrap(CodeCopies& copies);

  // The stop's signal, with a ptrace event in the next byte. Nothing while the thread runs, and
  // once it has died, after which it is no longer seized.
  std::optional<int> CurrentStop();
  std::optional<int> WaitForStop(uint64_t deadline_ns);

  pid_t pid_ = 0;
  pid_t tid_ = 0;
  // It goes last, since it may want to trace its child itself.
  std::optional<std::pair<pid_t, pid_t>> parent_;
  std::optional<Spawned> spawned_;
  std::optional<int> stop_at_exec_;
  bool in_spawn_ = false;
  bool is_interrupted_ = false;  // A signal came on its way to the spawn.
  int stops_ = 0;
  int pending_signal_ = 0;
};

}  // namespace tracer
