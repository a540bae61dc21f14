// Programs that are run untraced.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "os/confinement.h"
#include "os/user.h"

namespace tracer {

struct ChildOptions {
  std::vector<std::string> command;
  std::optional<User> user = SudoUser();  // With none, it keeps our rights.
  std::vector<std::string> environment;   // "NAME=value", beside what it inherits.
  // Descriptors. /dev/null stands in for -1.
  int input = -1;
  int output = -1;
  int errors = -1;
  int inherited = -1;  // One more, which keeps its number; -1 for none.
  Confinement* confinement = nullptr;
};

// The leader of a new session and process group, so that no terminal signals it, and all it starts
// can be told apart. It gets SIGTERM if we die, and its group SIGKILL if this object goes first.
class Child {
 public:
  static absl::StatusOr<std::unique_ptr<Child>> Start(const ChildOptions& options);

  explicit Child(pid_t pid);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // It stays this child's, and its group's, for as long as the object lives.
  pid_t pid() const { return pid_; }
  // Readable once it has exited.
  int exit_fd() const { return exit_fd_.get(); }

  // As a shell gives it. Nothing while it runs.
  std::optional<int> PollExitCode() const;
  int Wait() const;

 private:
  pid_t pid_;
  UniqueFd exit_fd_;
};

struct ChildResult {
  int exit_code = 0;
  std::string output;
  std::string errors;
};

// It sets the three descriptors.
absl::StatusOr<ChildResult> RunToEnd(ChildOptions options, absl::string_view input = "");

}  // namespace tracer
