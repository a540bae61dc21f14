// Acting for the user behind sudo.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace tracer {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string name;  // These three are empty for a user with no account.
  std::string home;
  std::string shell;
};

// Nothing unless this process is root because another user ran sudo. Nothing in a root shell
// either, as from `sudo -i`, unless we start in a folder that belongs to that user.
std::optional<User> SudoUser();

// One tracer tells another whether it has a SudoUser, as 1 or 0 in this variable, since the other
// may start in a different folder.
constexpr const char* kHasSudoUser = "TRACER_HAS_SUDO_USER";

// Gives the calling thread the user's ids for good. Safe between fork and exec.
bool BecomeUser(const User& user);

// Runs `action` with no more rights than `user` has. With none, that is whoever started us, without
// any capabilities that our file gave us.
absl::Status RunAs(const std::optional<User>& user, const std::function<absl::Status()>& action);

// A command line is there for all to see. So one tracer gives another `--env NAME`, with the value
// in the variable that has this before NAME.
constexpr absl::string_view kHandedOver = "TRACER_ENV_";

// Our environment, with the user's home and name if there is one, and then each "NAME=value".
std::vector<std::string> EnvironmentFor(const std::optional<User>& user,
                                        std::vector<std::string> changes = {});

}  // namespace tracer
