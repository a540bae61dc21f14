#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "base/status.h"
#include "base/units.h"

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

absl::StatusOr<std::string> ReadToEnd(int fd, size_t most_bytes) {
  struct stat status {};
  fstat(fd, &status);
  std::string content;
  std::array<char, 16384> buffer{};
  // A pipe or a device shows its size only by being read.
  for (size_t bytes = status.st_size; bytes <= most_bytes;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count < 0) return ErrnoError("read failed");
    if (count == 0) return content;
    bytes = content.size() + count;
    if (bytes <= most_bytes) content.append(buffer.data(), count);
  }
  return absl::ResourceExhaustedError("it is larger than the limit of " + FormatBytes(most_bytes));
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most_bytes) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return ErrnoError("cannot read ", path);
  absl::StatusOr<std::string> content = ReadToEnd(file.get(), most_bytes);
  if (!content.ok()) return WithContext(content.status(), path);
  return content;
}

std::string ReadAt(int fd, uint64_t offset, size_t bytes) {
  std::string content(bytes, '\0');
  content.resize(
      std::max<ssize_t>(pread(fd, content.data(), bytes, static_cast<off_t>(offset)), 0));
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

void CloseAllBut(std::vector<int> kept) {
  std::ranges::sort(kept);
  unsigned first = 0;
  for (const int fd : kept) {
    if (first < static_cast<unsigned>(fd)) close_range(first, fd - 1, 0);
    first = fd + 1;
  }
  close_range(first, UINT_MAX, 0);
}

std::string PathOfDescriptor(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

std::string PathOfOpenFile(int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink(PathOfDescriptor(fd), ignored);
}

absl::string_view FileName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace tracer
