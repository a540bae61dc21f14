// ThreadSanitizer assumes one descriptor table for a process, but each thread of LinkHolders has
// its own. It would take a link for whatever else has that number, so the linker sends `close`
// through here, and links are closed out of its sight. All other descriptors stay checked.
//
// Those threads have no stderr either. If a test ends with status 66 and no text, run it with
// TSAN_OPTIONS=log_path=FILE.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/support/tracing.h"

extern "C" int CloseInSight(int fd) asm("__real_close");
extern "C" int CloseHidingLinks(int fd) asm("__wrap_close");

int CloseHidingLinks(int fd) {
  std::error_code error;
  const std::string kind =
      std::filesystem::read_symlink(absl::StrCat("/proc/thread-self/fd/", fd), error);
  const bool is_link = kind == "anon_inode:bpf_link" || kind == "anon_inode:[perf_event]";
  return is_link ? static_cast<int>(syscall(SYS_close, fd)) : CloseInSight(fd);
}

namespace tracer::test {
namespace {

using LinkDescriptorsTest = TracingTest;

TEST_F(LinkDescriptorsTest, SameNumberInAnotherTableIsNoRace) {
  const UniqueFd file(open("/dev/null", O_WRONLY | O_CLOEXEC));
  std::atomic<bool> written = false;  // Relaxed, so that it orders nothing for the sanitizer.
  const std::jthread holder([&] {
    ASSERT_EQ(unshare(CLONE_FILES), 0);
    perf_event_attr attributes{};
    attributes.size = sizeof(attributes);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    const auto event = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    ASSERT_EQ(syscall(SYS_dup2, event, file.get()), file.get());
    while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
    EXPECT_EQ(close(file.get()), 0);
  });
  EXPECT_EQ(write(file.get(), "!", 1), 1);
  written.store(true, std::memory_order_relaxed);
}

}  // namespace
}  // namespace tracer::test
