// Passing errors up. A message names the cause and, where there is one, the remedy.
#pragma once

#include <cerrno>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status returned = (expression); !returned.ok()) { \
      return returned;                                          \
    }                                                           \
  } while (false)

#define TRACER_JOIN_TOKENS(a, b) a##b
#define TRACER_JOIN(a, b) TRACER_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `variable` may be a declaration.
#define TRACER_ASSIGN_OR_RETURN(result, variable, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  variable = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(variable, expression) \
  TRACER_ASSIGN_OR_RETURN(TRACER_JOIN(result_, __LINE__), variable, expression)

namespace tracer {

// "WHAT: the text for errno".
template <typename... Parts>
absl::Status ErrnoError(const Parts&... what) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat(what...));
}

// Keeps all else, such as an exit status.
absl::Status WithMessage(const absl::Status& status, absl::string_view message);

template <typename... Parts>
absl::Status WithContext(const absl::Status& status, const Parts&... context) {
  return WithMessage(status, absl::StrCat(context..., ": ", status.message()));
}

template <typename... Parts>
absl::Status WithRemedy(const absl::Status& status, const Parts&... remedy) {
  return WithMessage(status, absl::StrCat(status.message(), "; ", remedy...));
}

// For the few errors that call for a particular exit status.
absl::Status WithExitCode(absl::Status status, int exit_code);
int ExitCodeOf(const absl::Status& status, int otherwise);

}  // namespace tracer
