#include "base/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"

namespace tracer {
namespace {

constexpr absl::string_view kExitCode = "tracer/exit_code";

}  // namespace

absl::Status WithMessage(const absl::Status& status, absl::string_view message) {
  absl::Status changed(status.code(), message);
  status.ForEachPayload([&changed](absl::string_view type, const absl::Cord& payload) {
    changed.SetPayload(type, payload);
  });
  return changed;
}

absl::Status WithExitCode(absl::Status status, int exit_code) {
  // As a view: clang 19 and g++ mangle the constructor from a string differently.
  status.SetPayload(kExitCode, absl::Cord(absl::string_view(absl::StrCat(exit_code))));
  return status;
}

int ExitCodeOf(const absl::Status& status, int otherwise) {
  const auto payload = status.GetPayload(kExitCode);
  int exit_code = 0;
  return payload && absl::SimpleAtoi(std::string(*payload), &exit_code) ? exit_code : otherwise;
}

}  // namespace tracer
