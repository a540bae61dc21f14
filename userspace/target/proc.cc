#include "target/proc.h"

#include <elf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"

namespace tracer {
namespace {

// PF_EXITING, PF_FORKNOEXEC and PF_KTHREAD in the kernel's include/linux/sched.h.
constexpr uint32_t kExiting = 0x4;
constexpr uint32_t kForkedWithoutExec = 0x40;
constexpr uint32_t kKernelThread = 0x200000;

std::string StatusField(pid_t id, absl::string_view name) {
  const std::string status = ReadFile(ProcPath(id, "status")).value_or("");
  for (absl::string_view line : absl::StrSplit(status, '\n')) {
    if (absl::ConsumePrefix(&line, name) && absl::ConsumePrefix(&line, ":\t")) {
      return std::string(line);
    }
  }
  return "";
}

// By its number in proc(5).
std::optional<uint64_t> StatField(pid_t id, size_t number) {
  constexpr size_t kNumberOfName = 2;
  const std::string stat = ReadFile(ProcPath(id, "stat")).value_or("");
  const std::vector<absl::string_view> fields =
      absl::StrSplit(absl::ClippedSubstr(stat, stat.rfind(')')), ' ');
  uint64_t value = 0;
  if (fields.size() <= number - kNumberOfName ||
      !absl::SimpleAtoi(fields[number - kNumberOfName], &value))
    return std::nullopt;
  return value;
}

// A thread that is gone counts as exiting.
uint64_t KernelFlags(pid_t id) { return StatField(id, 9).value_or(kExiting); }

std::vector<pid_t> IdsIn(const std::string& folder) {
  std::vector<pid_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    if (pid_t id = 0; absl::SimpleAtoi(entry->path().filename().string(), &id)) ids.push_back(id);
  }
  return ids;
}

}  // namespace

std::string ProcPath(pid_t id, absl::string_view entry) {
  return absl::StrCat("/proc/", id, "/", entry);
}

absl::StatusOr<pid_t> FindTraceableProcess(pid_t id) {
  pid_t pid = 0;
  if (!absl::SimpleAtoi(StatusField(id, "Tgid"), &pid)) {
    return absl::NotFoundError(
        absl::StrCat("there is no process ", id, "; check the pid with ps or pgrep"));
  }
  if ((KernelFlags(pid) & kKernelThread) != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(id, " is a kernel thread, which runs no program; give the pid of a process"));
  }
  if (pid == getpid()) {
    return absl::InvalidArgumentError(
        absl::StrCat(id, " is the tracer itself; give the pid of another process"));
  }
  if (!FindLiveThread(pid)) return HasExited(id);
  return pid;
}

absl::Status HasExited(pid_t id) {
  return absl::NotFoundError(
      absl::StrCat("process ", id, " has exited; give the pid of one that is running"));
}

std::optional<pid_t> FindLiveThread(pid_t pid) {
  if ((KernelFlags(pid) & kExiting) == 0) return pid;
  for (const pid_t thread : ThreadsOf(pid)) {
    if ((KernelFlags(thread) & kExiting) == 0) return thread;
  }
  return std::nullopt;
}

uint64_t CountSwitches(pid_t pid) {
  uint64_t all = 0;
  for (const pid_t thread : ThreadsOf(pid)) {
    for (const char* field : {"voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"}) {
      if (uint64_t count = 0; absl::SimpleAtoi(StatusField(thread, field), &count)) all += count;
    }
  }
  return all;
}

size_t CountLiveThreads(pid_t pid) {
  return std::ranges::count_if(ThreadsOf(pid),
                               [](pid_t thread) { return (KernelFlags(thread) & kExiting) == 0; });
}

std::vector<std::string> CommandOf(pid_t id) {
  return absl::StrSplit(ReadFile(ProcPath(id, "cmdline")).value_or(""), '\0', absl::SkipEmpty());
}

std::vector<pid_t> AllProcesses() { return IdsIn("/proc"); }

std::vector<pid_t> ThreadsOf(pid_t pid) { return IdsIn(ProcPath(pid, "task")); }

std::optional<pid_t> InnermostPid(pid_t pid) {
  const std::string ids = StatusField(pid, "NSpid");
  pid_t innermost = 0;
  if (!FindLiveThread(pid) || !absl::SimpleAtoi(ids.substr(ids.rfind('\t') + 1), &innermost))
    return std::nullopt;
  return innermost;
}

pid_t ParentOf(pid_t pid) {
  pid_t parent = 0;
  return absl::SimpleAtoi(StatusField(pid, "PPid"), &parent) ? parent : 0;
}

std::vector<pid_t> ChildrenOf(pid_t pid) {
  std::vector<pid_t> ids = AllProcesses();
  std::erase_if(ids, [pid](pid_t id) { return id == getpid() || ParentOf(id) != pid; });
  return ids;
}

std::vector<pid_t> DescendantsOf(const std::vector<pid_t>& pids) {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const pid_t pid : AllProcesses()) {
    if (pid != getpid() && std::ranges::count(pids, pid) == 0)
      children[ParentOf(pid)].push_back(pid);
  }
  std::vector<pid_t> found = pids;
  for (size_t i = 0; i < found.size(); ++i)
    std::ranges::copy(std::exchange(children[found[i]], {}), std::back_inserter(found));
  found.erase(found.begin(), found.begin() + std::ssize(pids));
  std::erase_if(found, [](pid_t pid) { return !FindTraceableProcess(pid).ok(); });
  return found;
}

bool HasSeccompFilter(pid_t id) { return StatusField(id, "Seccomp") != "0"; }

pid_t PtracerOf(pid_t thread) {
  pid_t ptracer = 0;
  return absl::SimpleAtoi(StatusField(thread, "TracerPid"), &ptracer) ? ptracer : 0;
}

uint64_t StartOfHeap(pid_t pid) { return StatField(pid, 47).value_or(0); }

bool HasOnlyForked(pid_t pid) { return (KernelFlags(pid) & kForkedWithoutExec) != 0; }

bool RunSameProgram(pid_t a, pid_t b) {
  std::error_code ignored;
  return std::filesystem::equivalent(ProcPath(a, "exe"), ProcPath(b, "exe"), ignored);
}

std::string NameOfProcess(pid_t pid) { return StatusField(pid, "Name"); }

std::string DescribeProcess(pid_t pid) {
  return absl::StrCat(NameOfProcess(pid), " (pid ", pid, ")");
}

bool ThreadExists(pid_t pid, pid_t tid) { return tgkill(pid, tid, 0) == 0 || errno != ESRCH; }

bool IsWaitingAt(pid_t thread, uint64_t stack_pointer, uint64_t instruction_pointer) {
  return ReadFile(ProcPath(thread, "syscall"))
      .value_or("")
      .ends_with(absl::StrCat(" 0x", absl::Hex(stack_pointer), " 0x",
                              absl::Hex(instruction_pointer), "\n"));
}

bool HasCapability(int capability) {
  uint64_t effective = 0;
  return absl::SimpleHexAtoi(StatusField(getpid(), "CapEff"), &effective) &&
         (effective >> capability & 1) != 0;
}

bool GrantsPrivileges(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 &&
         ((status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
          getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

// The files of an undumpable process belong to root, and its folder to its user. Where that is root
// too, only AT_SECURE tells.
bool ExecDroppedPerfEvents(pid_t id) {
  struct stat folder {};
  struct stat file {};
  if (stat(ProcPath(id, "").c_str(), &folder) != 0 ||
      stat(ProcPath(id, "auxv").c_str(), &file) != 0) {
    return false;
  }
  const std::string bytes = ReadFile(ProcPath(id, "auxv")).value_or("");
  std::vector<Elf64_auxv_t> entries(bytes.size() / sizeof(Elf64_auxv_t));
  std::copy_n(bytes.data(), entries.size() * sizeof(Elf64_auxv_t),
              reinterpret_cast<char*>(entries.data()));
  return folder.st_uid != file.st_uid || std::ranges::any_of(entries, [](const auto& entry) {
           return entry.a_type == AT_SECURE && entry.a_un.a_val != 0;
         });
}

}  // namespace tracer
