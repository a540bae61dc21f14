#include "cli/console.h"

#include <unistd.h>

#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "target/output_file.h"

namespace tracer {

absl::Status Print(absl::string_view text) {
  const absl::Status status = WriteAll(STDOUT_FILENO, text);
  return status.ok() ? status : WithContext(status, "standard output");
}

absl::Status PrintTo(const std::string& path, absl::string_view text) {
  return path.empty() ? Print(text) : WriteOutput(path, SudoUser(), text);
}

TextStyle StyleFor(const std::string& path) {
  return path.empty() ? TextStyle::For(STDOUT_FILENO) : TextStyle();
}

void PrintAside(absl::string_view text) { WriteAll(STDERR_FILENO, text).IgnoreError(); }

void PrintMessage(absl::string_view message) {
  PrintAside(absl::StrCat("tracer: ", Printable(message), "\n"));
}

void PrintWarning(absl::string_view message) { PrintMessage(absl::StrCat("warning: ", message)); }

}  // namespace tracer
