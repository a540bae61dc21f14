#include "os/user.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"

namespace tracer {
namespace {

// Those of the calling thread. Ambient ones stay, since whoever started us had them too.
bool DropCapabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  for (size_t capability = 0; capability <= CAP_LAST_CAP; ++capability) {
    if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, capability, 0, 0) != 1)
      sets[CAP_TO_INDEX(capability)].effective &= ~CAP_TO_MASK(capability);
  }
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

// Whether sudo was asked for a shell with nothing to run: "/bin/bash --login", or "/usr/bin/su".
bool SudoStartedAShell() {
  const std::vector<std::string> words =
      absl::StrSplit(absl::NullSafeStringView(std::getenv("SUDO_COMMAND")), ' ', absl::SkipEmpty());
  const auto is_option = [](const std::string& word) {
    return word.starts_with('-') || word == "root";
  };
  if (words.empty() || !std::all_of(words.begin() + 1, words.end(), is_option)) return false;
  bool is_shell = FileName(words[0]) == "su";
  while (const char* shell = getusershell()) is_shell |= FileName(shell) == FileName(words[0]);
  endusershell();
  return is_shell;
}

// All that runs in a root shell inherits SUDO_UID, although nobody there acts for that user.
bool IsOnBehalfOf(uid_t user) {
  if (const char* told = std::getenv(kHasSudoUser)) return told == absl::string_view("1");
  // Root's files in the user's own project would be a nuisance.
  if (struct stat here{}; stat(".", &here) == 0 && here.st_uid == user) return true;
  // `sudo -i COMMAND` starts in root's home.
  const passwd* root = getpwuid(0);
  std::error_code ignored;
  return !SudoStartedAShell() &&
         (root == nullptr || !std::filesystem::equivalent(".", root->pw_dir, ignored));
}

}  // namespace

std::optional<User> SudoUser() {
  User user;
  if (geteuid() != 0 ||
      !absl::SimpleAtoi(absl::NullSafeStringView(std::getenv("SUDO_UID")), &user.uid) ||
      user.uid == 0) {
    return std::nullopt;
  }
  // Decided once, since a session changes our folder.
  static const bool kIsOnBehalf = IsOnBehalfOf(user.uid);
  if (!kIsOnBehalf) return std::nullopt;
  const passwd* account = getpwuid(user.uid);
  if (!absl::SimpleAtoi(absl::NullSafeStringView(std::getenv("SUDO_GID")), &user.gid)) {
    user.gid = account != nullptr ? account->pw_gid : user.uid;
  }
  if (account == nullptr) return user;
  user.name = account->pw_name;
  user.home = account->pw_dir;
  user.shell = account->pw_shell;
  int count = NGROUPS_MAX;
  user.groups.resize(count);
  getgrouplist(user.name.c_str(), user.gid, user.groups.data(), &count);
  user.groups.resize(count);
  return user;
}

bool BecomeUser(const User& user) {
  // The C library's wrappers would change every thread.
  return syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
         syscall(SYS_setresgid, user.gid, user.gid, user.gid) == 0 &&
         syscall(SYS_setresuid, user.uid, user.uid, user.uid) == 0;
}

absl::Status RunAs(const std::optional<User>& user, const std::function<absl::Status()>& action) {
  if (!user && geteuid() == 0) return action();
  absl::Status status;
  std::thread([&] {
    status = (user ? BecomeUser(*user) : DropCapabilities())
                 ? action()
                 : ErrnoError("cannot act as user ", user ? user->uid : geteuid());
  }).join();
  return status;
}

std::vector<std::string> EnvironmentFor(const std::optional<User>& user,
                                        std::vector<std::string> changes) {
  if (user && !user->name.empty()) {
    changes.insert(changes.begin(), {"HOME=" + user->home, "USER=" + user->name,
                                     "LOGNAME=" + user->name, "SHELL=" + user->shell});
  }
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=') + 1);
    std::erase_if(environment,
                  [&prefix](const std::string& entry) { return absl::StartsWith(entry, prefix); });
    environment.push_back(change);
  }
  return environment;
}

}  // namespace tracer
