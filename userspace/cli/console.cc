#include "cli/console.h"

#include <unistd.h>

#include "absl/strings/str_format.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "experiment/run_result.h"
#include "os/user_files.h"

namespace tracer {
namespace {

const RunResultWriter& ResultForParent() {
  static const RunResultWriter kWriter = RunResultWriter::TakeFromEnvironment();
  return kWriter;
}

}  // namespace

absl::Status Print(absl::string_view text) {
  const absl::Status status = WriteAll(STDOUT_FILENO, text);
  return status.ok() ? status : WithContext(status, "standard output");
}

absl::Status PrintTo(const std::string& path, absl::string_view text) {
  return path.empty() ? Print(text) : UserFiles().WriteOutput(path, text);
}

TextStyle StyleFor(const std::string& path) {
  return path.empty() ? TextStyle::For(STDOUT_FILENO) : TextStyle();
}

void PrintAside(absl::string_view text) { WriteAll(STDERR_FILENO, text).IgnoreError(); }

void PrintMessage(absl::string_view message) {
  PrintAside(absl::StrCat("tracer: ", Printable(message), "\n"));
}

void PrintWarning(absl::string_view message) {
  if (!ResultForParent().AddWarning(message)) PrintMessage(absl::StrCat("warning: ", message));
}

void PrintError(absl::string_view message) {
  if (!ResultForParent().SetError(message)) PrintMessage(message);
}

void ConnectToParent() { ResultForParent(); }

constexpr uint64_t kRedrawNs = 200'000'000;

ProgressBar::ProgressBar()
    : next_ns_(isatty(STDERR_FILENO) != 0 ? MonotonicNs() + kRedrawNs : UINT64_MAX) {}

ProgressBar::~ProgressBar() {
  if (is_shown_) PrintAside("\r\033[K");
}

void ProgressBar::Show(double share) {
  constexpr int kWidth = 40;
  if (MonotonicNs() < next_ns_) return;
  next_ns_ = MonotonicNs() + kRedrawNs;
  is_shown_ = true;
  PrintAside(absl::StrFormat("\r[%-*s] %3.0f%%", kWidth,
                             std::string(static_cast<size_t>(share * kWidth), '#'), 100 * share));
}

}  // namespace tracer
