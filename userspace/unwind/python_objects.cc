#include "unwind/python_objects.h"

#include <array>
#include <climits>
#include <cuchar>

#include "binary/bytes.h"

namespace tracer {
namespace {

// These are the same from 3.11 to 3.14.
constexpr uint64_t kOffsetOfLength = 16;
constexpr uint64_t kOffsetOfTextState = 32;
constexpr uint64_t kOffsetOfBytes = 32;

// Six bits a byte, the low ones first, and the sign in the lowest bit.
int64_t ReadLineStep(absl::string_view bytes) {
  constexpr size_t kMostBytes = 6;
  int64_t value = 0;
  for (size_t i = 0; i < std::min(bytes.size(), kMostBytes); ++i) {
    value |= int64_t{bytes[i] & 0x3f} << (6 * i);
    if ((bytes[i] & 0x40) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

}  // namespace

std::optional<std::string> ReadPythonText(absl::string_view object, PythonTextHeaders headers) {
  const uint64_t length = ValueAt<uint64_t>(object, kOffsetOfLength).value_or(0);
  const uint8_t state = ValueAt<uint8_t>(object, kOffsetOfTextState).value_or(0);
  const size_t width = state >> 2 & 7;
  const bool is_compact = (state & 0x20) != 0;
  const bool is_ascii = (state & 0x40) != 0;
  if (!is_compact || (width != 1 && width != 2 && width != 4) || length > INT_MAX)
    return std::nullopt;
  const absl::string_view letters = absl::ClippedSubstr(
      object, is_ascii ? headers.ascii_bytes : headers.other_bytes, length * width);
  std::string text;
  for (size_t at = 0; at + width <= letters.size(); at += width) {
    char32_t letter = 0;
    std::memcpy(&letter, &letters[at], width);
    std::array<char, MB_LEN_MAX> bytes{};
    std::mbstate_t unused{};
    const size_t count = std::c32rtomb(bytes.data(), letter, &unused);
    // Python keeps a path's invalid bytes as lone surrogates.
    text += count <= bytes.size() ? std::string(bytes.data(), count) : "?";
  }
  return letters.size() < length * width ? text + "…" : text;
}

absl::string_view ReadPythonBytes(absl::string_view object) {
  return absl::ClippedSubstr(object, kOffsetOfBytes,
                             ValueAt<uint64_t>(object, kOffsetOfLength).value_or(0));
}

// CPython's InternalDocs call it the locations table. Only the first byte of an entry has its top
// bit set, and holds the entry's form and how many instructions it covers.
uint32_t PythonLineAt(absl::string_view table, uint32_t first_line, uint32_t offset) {
  constexpr int kFirstOneLineForm = 10;
  constexpr int kFirstFormWithStep = 13;
  constexpr int kFormWithoutLine = 15;
  constexpr uint64_t kInstructionBytes = 2;
  int64_t line = first_line;
  uint64_t covered = 0;
  for (size_t at = 0; at < table.size(); ++at) {
    const auto head = static_cast<uint8_t>(table[at]);
    if (head < 0x80) continue;
    const int form = head >> 3 & 15;
    if (form >= kFirstFormWithStep && form != kFormWithoutLine) {
      line += ReadLineStep(table.substr(at + 1));
    } else if (form >= kFirstOneLineForm && form != kFormWithoutLine) {
      line += form - kFirstOneLineForm;
    }
    covered += ((head & 7) + 1) * kInstructionBytes;
    if (offset < covered) return form == kFormWithoutLine || line < 0 ? 0 : line;
  }
  return 0;
}

}  // namespace tracer
