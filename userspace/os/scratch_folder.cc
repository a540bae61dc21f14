#include "os/scratch_folder.h"

#include <filesystem>

#include "base/status.h"
#include "os/user_files.h"

namespace tracer {

absl::StatusOr<std::unique_ptr<ScratchFolder>> ScratchFolder::Create() {
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "tracer-XXXXXX";
  RETURN_IF_ERROR(UserFiles().Access([&path] {
    if (mkdtemp(path.data()) != nullptr) return absl::OkStatus();
    return WithRemedy(ErrnoError("cannot make ", path), "set TMPDIR to a folder of yours");
  }));
  return std::make_unique<ScratchFolder>(std::filesystem::absolute(path, ignored));
}

ScratchFolder::~ScratchFolder() {
  UserFiles().TryAccess([this] {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  });
}

}  // namespace tracer
