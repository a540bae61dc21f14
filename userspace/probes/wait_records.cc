#include "probes/wait_records.h"

#include <arpa/inet.h>
#include <seccomp.h>
#include <sys/syscall.h>

#include <filesystem>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "binary/bytes.h"
#include "bpf/shared_waits.h"
#include "probes/live.h"
#include "target/proc.h"

namespace tracer {
namespace {

static_assert(static_cast<int>(WakerKind::kInterrupt) == WAKER_INTERRUPT);

std::string NameOfReason(uint64_t reason) {
  if (reason == WAIT_RUNNABLE) return std::string(kWaitForCpu);
  if (reason == WAIT_PAGE_FAULT) return std::string(kWaitForPage);
  if (reason == WAIT_STOPPED) return std::string(kWaitWhileStopped);
  const std::unique_ptr<char, decltype(&free)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, static_cast<int>(reason)), free);
  return name != nullptr ? name.get() : absl::StrCat("syscall-", reason);
}

Thread ThreadNamedBy(const task_names& in) {
  return {in.pid, in.tid, std::string(StringAt({in.name, sizeof(in.name)}, 0)),
          std::string(StringAt({in.command, sizeof(in.command)}, 0))};
}

std::string DescribeEndpoint(absl::string_view address, uint64_t port) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool is_v4 = address.size() == sizeof(in_addr);
  inet_ntop(is_v4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return absl::StrCat(is_v4 ? "" : "[", text.data(), is_v4 ? ":" : "]:", port);
}

WaitObject LockAt(uint64_t address) { return {absl::StrCat("0x", absl::Hex(address)), address}; }

WaitObject ObjectIn(const wait_object& in) {
  const absl::string_view name(in.name, std::min<size_t>(in.name_bytes, sizeof(in.name)));
  switch (static_cast<object_kind>(in.kind)) {
    case OBJECT_NONE:
      break;
    case OBJECT_ADDRESS:
      return LockAt(in.number);
    case OBJECT_TEXT:
    case OBJECT_UNNAMED:
      return {std::string(StringAt(name, 0))};
    case OBJECT_FILE:
    case OBJECT_CUT_FILE: {
      const std::vector<absl::string_view> parts = absl::StrSplit(name, '\0', absl::SkipEmpty());
      return {absl::StrCat(in.kind == OBJECT_FILE ? "/" : "…/",
                           absl::StrJoin(parts.rbegin(), parts.rend(), "/"))};
    }
    case OBJECT_PIPE:
      return {absl::StrCat("pipe:[", in.number, "]")};
    case OBJECT_SOCKET:
      return {absl::StrCat("socket:[", in.number, "]")};
    case OBJECT_UNIX_SOCKET:
      // An abstract name begins with a zero.
      return {absl::StartsWith(name, absl::string_view("\0", 1))
                  ? absl::StrCat("unix:@", StringAt(name, 1))
                  : absl::StrCat("unix:", StringAt(name, 0))};
    case OBJECT_PEER:
      return {DescribeEndpoint(name, in.number)};
    case OBJECT_OWN_ADDRESS:
      return {"listening on " + DescribeEndpoint(name, in.number)};
  }
  return {};
}

}  // namespace

WaitRecord WaitIn(const wait_record& in) {
  const bool is_by_thread = in.waker_kind == WAKER_TRACED || in.waker_kind == WAKER_UNTRACED;
  return {.task = in.task,
          .waker_stack = {in.waker_task, in.waker_kind == WAKER_TRACED ? in.end_ns : 0},
          .reason = NameOfReason(in.reason),
          .start_ns = in.start_ns,
          .end_ns = in.end_ns,
          .stands_for_ns = in.stands_for_ns,
          .resumption = in.resumption,
          .waker_kind = static_cast<WakerKind>(in.waker_kind),
          .waiter = ThreadNamedBy(in.waiter),
          .waker = is_by_thread ? ThreadNamedBy(in.waker) : Thread()};
}

ResumptionRecord ResumptionIn(const resumption_record& in) {
  return {{in.task, in.time_ns}, in.resumption, in.image_ns, ObjectIn(in.object)};
}

std::map<std::string, WaitSum> AddUpBriefWaits(absl::Span<const wait_sums> stripes) {
  std::map<std::string, WaitSum> sums;
  for (const wait_sums& stripe : stripes) {
    for (uint32_t reason = 0; reason < WAIT_REASON_COUNT; ++reason) {
      if (const uint64_t count = ReadLive(stripe.of[reason].count); count > 0)
        sums[NameOfReason(reason)].Add({count, ReadLive(stripe.of[reason].ns)});
    }
  }
  return sums;
}

std::vector<uint8_t> ObjectSources() {
  // Debian 12's headers lack this one.
  constexpr int kFutexWait = 455;
  std::vector<uint8_t> sources(WAIT_REASON_COUNT, OBJECT_NOT_NAMED);
  const auto set = [&sources](object_source source, std::initializer_list<int> system_calls) {
    for (const int system_call : system_calls) sources[system_call] = source;
  };
  set(OBJECT_BY_DESCRIPTOR,
      {SYS_read,      SYS_pread64,    SYS_readv,    SYS_preadv,          SYS_preadv2,
       SYS_recvfrom,  SYS_recvmsg,    SYS_recvmmsg, SYS_write,           SYS_pwrite64,
       SYS_writev,    SYS_pwritev,    SYS_pwritev2, SYS_sendto,          SYS_sendmsg,
       SYS_sendmmsg,  SYS_accept,     SYS_accept4,  SYS_connect,         SYS_fsync,
       SYS_fdatasync, SYS_syncfs,     SYS_flock,    SYS_sync_file_range, SYS_fcntl,
       SYS_ioctl,     SYS_ftruncate,  SYS_sendfile, SYS_fallocate,       SYS_splice,
       SYS_fstat,     SYS_getdents64, SYS_lseek,    SYS_copy_file_range, SYS_io_uring_enter});
  set(OBJECT_BY_EPOLL, {SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2});
  set(OBJECT_BY_POLL, {SYS_poll, SYS_ppoll});
  set(OBJECT_BY_ADDRESS, {SYS_futex, kFutexWait});
  set(OBJECT_BY_FIRST_PATH, {SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_unlink, SYS_rename,
                             SYS_mkdir, SYS_rmdir, SYS_truncate});
  set(OBJECT_BY_SECOND_PATH, {SYS_openat, SYS_openat2, SYS_newfstatat, SYS_statx, SYS_unlinkat,
                              SYS_renameat, SYS_renameat2, SYS_mkdirat});
  return sources;
}

std::optional<OpenWait> OpenWaitOf(const thread_state& thread, uint64_t stop_ns) {
  const waiter_state& waiter = thread.waiter;
  const bool is_blocked = thread.absence == ABSENT_ASLEEP || thread.absence == ABSENT_BLOCKED;
  if (waiter.tid == 0 || thread.absent_since_ns == 0 ||
      !(is_blocked || thread.absence == ABSENT_RUNNABLE))
    return std::nullopt;
  const uint64_t reason =
      is_blocked && thread.woken_ns == 0 ? waiter.reason : uint64_t{WAIT_RUNNABLE};
  const uint64_t start_ns = thread.woken_ns != 0 ? thread.woken_ns : thread.absent_since_ns;
  const auto pid = static_cast<pid_t>(waiter.pid);
  const auto tid = static_cast<pid_t>(waiter.tid);
  if (start_ns >= stop_ns || !ThreadExists(pid, tid)) return std::nullopt;
  OpenWait open{
      .wait = {.reason = NameOfReason(reason),
               .start_ns = start_ns,
               .end_ns = stop_ns,
               .waiter = {waiter.pid, waiter.tid, NameOfProcess(tid), NameOfProcess(pid)}},
      .instruction_pointer = waiter.ip,
      .stack_pointer = waiter.sp,
      .frame_pointer = waiter.frame_pointer};
  static const std::vector<uint8_t> kSources = ObjectSources();
  if (kSources[reason] == OBJECT_BY_ADDRESS) open.object = LockAt(waiter.first_argument);
  if (std::error_code ignored; kSources[reason] == OBJECT_BY_DESCRIPTOR) {
    open.object.name = std::filesystem::read_symlink(
        ProcPath(tid, absl::StrCat("fd/", static_cast<int>(waiter.first_argument))), ignored);
  }
  return open;
}

}  // namespace tracer
