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
// Use it on a thread of its own that then ends: that hands back whatever was killed meanwhile.
class ThreadHold {
 public:
  // The thread must be in no system call, which this would interrupt.
  explicit ThreadHold(pid_t tid);
  ThreadHold(const ThreadHold&) = delete;
  ThreadHold& operator=(const ThreadHold&) = delete;
  ~ThreadHold();

  // If so, it will stop before it runs on. It fails where a debugger is attached.
  bool seized() const { return tid_ != 0; }

  struct Spawned {
    pid_t pid = 0;
    bool by_exec = false;
  };

  // Lets the thread run through its next fork or exec, and holds the new program, or the child
  // too. Nothing if that fails, or cannot be held without harm.
  std::optional<Spawned> HoldWhatItSpawns();

  // Lets the thread run through a system call that maps memory, and on until `copies` is done or
  // a few seconds have passed.
  void WatchCopying(CodeCopies& copies);

 private:
  __ptrace_syscall_info CallAtStop() const;
  void RunToNextCall();
  void LetGoQuietly();
  bool TakeBackTrap(CodeCopies& copies);

  // The stop's signal, with a ptrace event in the next byte. Nothing if the thread has died, or if
  // the time is up: it is then let go as our own thread ends.
  std::optional<int> WaitForStop(std::optional<uint64_t> deadline_ns = std::nullopt);

  pid_t tid_ = 0;
  pid_t parent_ = 0;  // It goes last, since it may want to trace its child itself.
  bool stopped_ = false;
  bool in_exec_ = false;
  int pending_signal_ = 0;
};

}  // namespace tracer
