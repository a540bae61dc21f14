#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace tracer {

struct Pipe {
  UniqueFd read_end;
  UniqueFd write_end;
};

// Both ends close on exec.
absl::StatusOr<Pipe> MakePipe();

// A file in memory, such as for the input or output of a child.
absl::StatusOr<UniqueFd> MakeMemoryFile(absl::string_view content = "");

// Both fail if there is more than `most_bytes` to read.
absl::StatusOr<std::string> ReadToEnd(int fd, size_t most_bytes = SIZE_MAX);
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most_bytes = SIZE_MAX);
// Less than `bytes` where the file ends or cannot be read.
std::string ReadAt(int fd, uint64_t offset, size_t bytes);
absl::Status WriteAll(int fd, absl::string_view bytes);

// Closes all other descriptors in the calling thread's table.
void CloseAllBut(std::vector<int> kept);

// A path that leads to the very file that a descriptor of the main thread has open.
std::string PathOfDescriptor(int fd);

// Its name, with all symbolic links resolved.
std::string PathOfOpenFile(int fd);

// What follows the last slash.
absl::string_view FileName(absl::string_view path);

}  // namespace tracer
