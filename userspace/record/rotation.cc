#include "record/rotation.h"

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace tracer {
namespace {

constexpr const char* kTimeFormat = "-%Y%m%dT%H%M%E3SZ";

}  // namespace

std::string RotatedPath(const std::string& output, int64_t unix_ns) {
  std::filesystem::path path = output;
  return path.replace_filename(
      absl::StrCat(path.stem().string(),
                   absl::FormatTime(kTimeFormat, absl::FromUnixNanos(unix_ns), absl::UTCTimeZone()),
                   path.extension().string()));
}

void RemoveOldFiles(const std::string& output, size_t kept, const UserFiles& user_files) {
  // Any such name has digits where this one does, and is otherwise the same.
  const std::filesystem::path model = std::filesystem::absolute(RotatedPath(output, 0));
  const size_t stem_bytes = std::filesystem::path(output).stem().string().size();
  const auto shape_of = [stem_bytes](std::string name) {
    for (size_t i = stem_bytes; i < name.size(); ++i) {
      if (absl::ascii_isdigit(name[i])) name[i] = '0';
    }
    return name;
  };
  user_files.TryAccess([&] {
    std::error_code ignored;
    std::set<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator(model.parent_path(), ignored)) {
      if (shape_of(entry.path().filename()) == shape_of(model.filename()) &&
          entry.path().extension() == model.extension()) {
        files.insert(entry.path());
      }
    }
    for (; files.size() > kept; files.erase(files.begin())) unlink(files.begin()->c_str());
  });
}

}  // namespace tracer
