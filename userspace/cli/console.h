// All printing goes through here.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "report/table.h"

namespace tracer {

// To standard output, as it is.
absl::Status Print(absl::string_view text);

// To a file of the user's, or with an empty path to standard output.
absl::Status PrintTo(const std::string& path, absl::string_view text);
TextStyle StyleFor(const std::string& path);

// To standard error, as it is. There is nowhere to report a failure.
void PrintAside(absl::string_view text);

// One line on standard error: "tracer: MESSAGE", made printable.
void PrintMessage(absl::string_view message);

// Likewise, unless the tracer that started us asked for them. The error is the one that ends us.
void PrintWarning(absl::string_view message);
void PrintError(absl::string_view message);
// Finds out whether it did. For the start of the program.
void ConnectToParent();

// On standard error, if that is a terminal and the work takes a while. It is erased at the end.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void Show(double share);

 private:
  uint64_t next_ns_;
  bool is_shown_ = false;
};

}  // namespace tracer
