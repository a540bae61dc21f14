#include "target/remote_calls.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "os/exec.h"

namespace tracer {
namespace {

// The rest of a code segment's last page is mapped, but no part of the program.
std::optional<uint64_t> FindUnusedCode(const ModuleBiases& modules, uint64_t bytes) {
  for (const auto& [module, bias] : modules) {
    for (const ElfFile::LoadedPages& pages : module->file().Pages()) {
      if (pages.is_code && pages.content.end + bytes <= pages.range.end &&
          !module->file().Maps(pages.range.end - 1) &&
          !module->file().Maps(pages.range.end - bytes))
        return pages.range.end - bytes + bias;
    }
  }
  return std::nullopt;
}

}  // namespace

RemoteCalls::RemoteCalls(pid_t pid, absl::string_view file_name)
    : pid_(pid), file_name_(file_name), memory_(pid, O_RDWR) {}

absl::StatusOr<std::unique_ptr<RemoteCalls>> RemoteCalls::Begin(pid_t pid,
                                                                const ModuleBiases& modules,
                                                                absl::string_view file_name) {
  std::unique_ptr<RemoteCalls> calls(new RemoteCalls(pid, file_name));
  SavedThread& saved = calls->saved_;
  siginfo_t stop{};
  if (ptrace(PTRACE_GETREGS, pid, nullptr, &saved.registers) != 0 ||
      ptrace(PTRACE_GETSIGMASK, pid, sizeof(saved.signal_mask), &saved.signal_mask) != 0 ||
      ptrace(PTRACE_GETSIGINFO, pid, nullptr, &stop) != 0) {
    return ErrnoError("it is not held");
  }
  if (stop.si_code >> 8 == PTRACE_EVENT_EXEC) saved.registers = AfterSuccess(saved.registers);
  const size_t bytes = WriteErrand(0, saved, -1, file_name).code.size();
  const std::optional<uint64_t> address = FindUnusedCode(modules, bytes);
  if (!address) return absl::ResourceExhaustedError("its code has no unused bytes");
  calls->address_ = *address;
  calls->overwritten_ = calls->memory_.Read(*address, bytes);
  RETURN_IF_ERROR(calls->WriteCode());
  return calls;
}

absl::Status RemoteCalls::WriteCode() {
  errand_ = WriteErrand(address_, saved_, fd_, file_name_);
  return memory_.Write(address_, errand_.code);
}

// In this order, each step leaves a thread that could go on.
RemoteCalls::~RemoteCalls() {
  if (fd_ >= 0) Call({SYS_close, {static_cast<uint64_t>(fd_)}}).IgnoreError();
  if (is_borrowed_) {
    ptrace(PTRACE_SETSIGMASK, pid_, sizeof(saved_.signal_mask), &saved_.signal_mask);
    if (ptrace(PTRACE_SETREGS, pid_, nullptr, &saved_.registers) != 0) return;
  }
  memory_.Write(address_, overwritten_).IgnoreError();
  if (was_told_to_stop_) kill(pid_, SIGSTOP);
}

absl::StatusOr<uint64_t> RemoteCalls::Call(const SystemCall& call) {
  user_regs_struct registers = RegistersForCall(saved_.registers, address_, call);
  if (ptrace(PTRACE_SETREGS, pid_, nullptr, &registers) != 0) return HasExited(pid_);
  if (uint64_t all = UINT64_MAX; !std::exchange(is_borrowed_, true))
    ptrace(PTRACE_SETSIGMASK, pid_, sizeof(all), &all);
  __ptrace_syscall_info now{};
  while (now.op != PTRACE_SYSCALL_INFO_EXIT || now.instruction_pointer != errand_.after_call) {
    // WNOWAIT leaves the stop, or an exit status, to the owner of the hold.
    constexpr int kFlags = WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD;
    siginfo_t stop{};
    if (ptrace(PTRACE_SYSCALL, pid_, nullptr, 0) != 0 ||
        TEMP_FAILURE_RETRY(waitid(P_PID, pid_, &stop, kFlags)) != 0 ||
        stop.si_code != CLD_TRAPPED) {
      return HasExited(pid_);
    }
    // Of signals that are sent, only this one gets past the mask. Any other is a fault.
    was_told_to_stop_ |= stop.si_status == SIGSTOP;
    if (stop.si_status < SIGRTMAX && stop.si_status != SIGSTOP)
      return absl::AbortedError("it cannot run code for us");
    ptrace(PTRACE_GET_SYSCALL_INFO, pid_, sizeof(now), &now);
  }
  if (now.exit.is_error == 0) return now.exit.rval;
  return absl::ErrnoToStatus(static_cast<int>(-now.exit.rval), "it cannot map the stubs");
}

absl::StatusOr<UniqueFd> RemoteCalls::CreateMemoryFile() {
  ASSIGN_OR_RETURN(const uint64_t fd,
                   Call({SYS_memfd_create, {errand_.name, MFD_CLOEXEC | MFD_ALLOW_SEALING}}));
  fd_ = static_cast<int>(fd);
  RETURN_IF_ERROR(WriteCode());
  UniqueFd ours(static_cast<int>(syscall(SYS_pidfd_getfd, OpenPidFd(pid_).get(), fd_, 0)));
  if (!ours.valid()) return ErrnoError("cannot share a file with it");
  return ours;
}

absl::Status RemoteCalls::MapFile(AddressRange range, uint64_t offset, int protection,
                                  int sharing) {
  return Call({SYS_mmap,
               {range.start, range.size(), static_cast<uint64_t>(protection),
                static_cast<uint64_t>(sharing | MAP_FIXED_NOREPLACE), static_cast<uint64_t>(fd_),
                offset}})
      .status();
}

absl::Status RemoteCalls::Unmap(AddressRange range) {
  return Call({SYS_munmap, {range.start, range.size()}}).status();
}

absl::StatusOr<uint64_t> RemoteCalls::MapZeros(uint64_t bytes) {
  return Call(
      {SYS_mmap, {0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0}});
}

}  // namespace tracer
