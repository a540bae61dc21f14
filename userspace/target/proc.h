// What /proc says about a process.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tracer {

std::string ProcPath(pid_t id, absl::string_view entry);

// The process of a pid or thread id, or why that cannot be traced.
absl::StatusOr<pid_t> FindTraceableProcess(pid_t id);
absl::Status HasExited(pid_t id);

// The main thread, or another if that has exited. Nothing if the whole process has.
std::optional<pid_t> FindLiveThread(pid_t pid);

size_t CountLiveThreads(pid_t pid);
// How often its present threads have left a CPU.
uint64_t CountSwitches(pid_t pid);

std::vector<std::string> CommandOf(pid_t id);
std::vector<pid_t> AllProcesses();
std::vector<pid_t> ThreadsOf(pid_t pid);
// 0 if it has exited.
pid_t ParentOf(pid_t pid);
std::vector<pid_t> ChildrenOf(pid_t pid);
// Those that are running, without `pids` themselves, and without us and ours.
std::vector<pid_t> DescendantsOf(const std::vector<pid_t>& pids);
// Its pid within its own PID namespace. Nothing if it has exited.
std::optional<pid_t> InnermostPid(pid_t pid);
bool HasSeccompFilter(pid_t id);
// The thread that traces one with ptrace; 0 if none does.
pid_t PtracerOf(pid_t thread);
// Where brk begins. 0 if that is not known.
uint64_t StartOfHeap(pid_t pid);
// Whether it still runs the program that it was forked in.
bool HasOnlyForked(pid_t pid);
bool RunSameProgram(pid_t a, pid_t b);
std::string NameOfProcess(pid_t pid);
// As "gdb (pid 7)".
std::string DescribeProcess(pid_t pid);
bool ThreadExists(pid_t pid, pid_t tid);
// Whether the thread is blocked in the kernel, which it entered with these registers.
bool IsWaitingAt(pid_t thread, uint64_t stack_pointer, uint64_t instruction_pointer);

// Whether this process has one of the CAP_ constants in effect.
bool HasCapability(int capability);

// Whether running the file changes a process's ids or capabilities.
bool GrantsPrivileges(const std::string& path);

// The kernel ends a process's perf events when an exec makes it undumpable, as a setuid program
// does.
bool ExecDroppedPerfEvents(pid_t id);

}  // namespace tracer
