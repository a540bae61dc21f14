// Reading copies of CPython's objects, which may be cut short, or be no such objects at all.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace tracer {

// The sizes of PyASCIIObject and PyCompactUnicodeObject.
struct PythonTextHeaders {
  uint32_t ascii_bytes = 0;
  uint32_t other_bytes = 0;
};

// A `str`, as UTF-8. If only its start is there, "…" follows that.
std::optional<std::string> ReadPythonText(absl::string_view object, PythonTextHeaders headers);

// As much of a `bytes` as is there.
absl::string_view ReadPythonBytes(absl::string_view object);

// By a code object's co_linetable, for an offset in its bytecode. 0 if it has no line.
uint32_t PythonLineAt(absl::string_view table, uint32_t first_line, uint32_t offset);

}  // namespace tracer
