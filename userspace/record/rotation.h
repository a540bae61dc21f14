// The names of rotated trace files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "os/user_files.h"

namespace tracer {

struct Rotation {
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> duration_ns;
  std::optional<uint32_t> files_kept;

  bool is_on() const { return bytes || duration_ns; }
};

// "svc.trace" gives "svc-20260105T100000.000Z.trace". A restart so overwrites nothing.
std::string RotatedPath(const std::string& output, int64_t unix_ns);

// Of the files with such names, also from earlier recordings, all but the newest `kept`.
void RemoveOldFiles(const std::string& output, size_t kept, const UserFiles& user_files);

}  // namespace tracer
