// The whole terminal, for as long as the object lives.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "top/live_view.h"

namespace tracer {

// A process that puts the terminal back if we die without doing so, as by kill -9. Start it before
// there are threads, or descriptors that it must not keep open.
class TerminalGuard {
 public:
  static absl::StatusOr<std::unique_ptr<TerminalGuard>> Start();

  TerminalGuard(pid_t pid, UniqueFd line) : pid_(pid), line_(std::move(line)) {}
  TerminalGuard(const TerminalGuard&) = delete;
  TerminalGuard& operator=(const TerminalGuard&) = delete;
  ~TerminalGuard();

  // What to write to the terminal in that case.
  void Entrust(absl::string_view sequence) const;

 private:
  pid_t pid_;
  UniqueFd line_;
};

class Screen {
 public:
  static absl::StatusOr<std::unique_ptr<Screen>> Open(const TerminalGuard& guard);

  Screen() = default;
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Does not wait. A change of size gives a key that means nothing.
  std::optional<int> NextKey();
  void Draw(LiveView& view);
};

}  // namespace tracer
