#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "base/status.h"

namespace tracer {

absl::StatusOr<Pipe> MakePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoError("cannot make a pipe");
  return Pipe{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

absl::StatusOr<UniqueFd> MakeMemoryFile(absl::string_view content) {
  UniqueFd file(memfd_create("tracer", MFD_CLOEXEC));
  if (!file.valid()) return ErrnoError("cannot make a file in memory");
  RETURN_IF_ERROR(WriteAll(file.get(), content));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

absl::StatusOr<std::string> ReadToEnd(int fd) {
  std::string content;
  std::array<char, 16384> buffer{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count < 0) return ErrnoError("read failed");
    if (count == 0) return content;
    content.append(buffer.data(), count);
  }
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return ErrnoError("cannot read ", path);
  absl::StatusOr<std::string> content = ReadToEnd(file.get());
  if (!content.ok()) return WithContext(content.status(), path);
  return content;
}

absl::Status WriteAll(int fd, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return ErrnoError("write failed");
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

std::string PathOfDescriptor(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

absl::string_view FileName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace tracer
