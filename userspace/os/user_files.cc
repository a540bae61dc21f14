#include "os/user_files.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <tuple>

#include "base/files.h"
#include "base/status.h"

namespace tracer {
namespace {

constexpr absl::string_view kRemedy = "choose another path";
constexpr int kOpenFlags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY;

// With its closing slash.
std::string FolderOf(const std::string& path) {
  const size_t length = path.size() - FileName(path).size();
  return length == 0 ? "./" : path.substr(0, length);
}

absl::Status CannotWrite(const std::string& path) {
  return WithRemedy(ErrnoError("cannot write ", path), kRemedy);
}

bool IsProgram(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  std::string start(SELFMAG, '\0');
  return read(file.get(), start.data(), start.size()) == SELFMAG && start == ELFMAG;
}

// What is at `path` now, if anything, provided that it may be written or replaced.
absl::StatusOr<std::optional<struct stat>> Inspect(const std::string& path) {
  if (path == "-") {
    return absl::InvalidArgumentError("standard output belongs to the command; give a file name");
  }
  struct stat existing {};
  const bool exists = lstat(path.c_str(), &existing) == 0;
  if (!exists && (errno != ENOENT || FileName(path).empty())) return CannotWrite(path);
  if (exists && (S_ISLNK(existing.st_mode) || S_ISDIR(existing.st_mode))) {
    return absl::FailedPreconditionError(
        absl::StrCat("will not write ", path, ", which is a ",
                     S_ISLNK(existing.st_mode) ? "symbolic link" : "folder", "; ", kRemedy));
  }
  if (exists && S_ISREG(existing.st_mode) && IsProgram(path)) {
    return absl::FailedPreconditionError(
        absl::StrCat("will not replace ", path, ", which is a program; ", kRemedy));
  }
  if (exists && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) return CannotWrite(path);
  if ((!exists || S_ISREG(existing.st_mode)) &&
      faccessat(AT_FDCWD, FolderOf(path).c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    return CannotWrite(path);
  }
  return exists ? std::optional(existing) : std::nullopt;
}

// Gives a file the group and mode of the one that it replaces, whatever the umask. The user may not
// be in that group, and some file systems have neither; the file is of use all the same.
void ShareLike(const struct stat& replaced, const UniqueFd& file) {
  std::ignore = fchown(file.get(), -1, replaced.st_gid);
  fchmod(file.get(), replaced.st_mode & ACCESSPERMS);
}

absl::Status Create(const std::string& path, const std::function<absl::Status(UniqueFd)>& begin) {
  ASSIGN_OR_RETURN(const std::optional<struct stat> existing, Inspect(path));
  if (existing && !S_ISREG(existing->st_mode)) {
    // A pipe with no reader must fail rather than wait.
    UniqueFd device(open(path.c_str(), kOpenFlags | O_NONBLOCK));
    return device.valid() && fcntl(device.get(), F_SETFL, 0) == 0 ? begin(std::move(device))
                                                                  : CannotWrite(path);
  }
  uint64_t unique = 0;
  if (getrandom(&unique, sizeof(unique), 0) < 0) return CannotWrite(path);
  const std::string temporary = absl::StrCat(FolderOf(path), ".tracer-", absl::Hex(unique));
  const mode_t mode = existing ? S_IRUSR | S_IWUSR : DEFFILEMODE;
  UniqueFd file(open(temporary.c_str(), kOpenFlags | O_CREAT | O_EXCL, mode));
  if (!file.valid()) return CannotWrite(path);
  if (existing) ShareLike(*existing, file);
  absl::Status status = begin(std::move(file));
  if (status.ok() && std::rename(temporary.c_str(), path.c_str()) != 0) status = CannotWrite(path);
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

}  // namespace

absl::Status UserFiles::Access(const std::function<absl::Status()>& action) const {
  return RunAs(user_, action);
}

void UserFiles::TryAccess(const std::function<void()>& action) const {
  Access([&action] {
    action();
    return absl::OkStatus();
  }).IgnoreError();
}

// Root does not expect to be refused, so the error says whose rights were used.
absl::Status UserFiles::AccessToWrite(const std::function<absl::Status()>& action) const {
  absl::Status status = Access(action);
  if (!user_ || !absl::IsPermissionDenied(status)) return status;
  return WithRemedy(status, "files get the rights of ",
                    user_->name.empty() ? "the user" : user_->name,
                    ", who ran sudo, unless 'env -u SUDO_UID' comes before tracer");
}

absl::Status UserFiles::CheckOutput(const std::string& path) const {
  return AccessToWrite([&] { return Inspect(path).status(); });
}

absl::Status UserFiles::CreateOutput(const std::string& path,
                                     const std::function<absl::Status(UniqueFd)>& begin) const {
  return AccessToWrite([&] { return Create(path, begin); });
}

absl::Status UserFiles::WriteOutput(const std::string& path, absl::string_view content) const {
  return CreateOutput(path, [&](UniqueFd file) {
    const absl::Status written = WriteAll(file.get(), content);
    return written.ok() ? written : WithContext(written, path);
  });
}

absl::Status UserFiles::CreateFolder(const std::string& path) const {
  return AccessToWrite([&] {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    errno = error.value();
    return error ? CannotWrite(path) : absl::OkStatus();
  });
}

}  // namespace tracer
