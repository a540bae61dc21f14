// Objects as CPython 3.12 lays them out, each padded to the same size.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>

namespace tracer::test {

inline std::string PythonObject(uint64_t length, size_t header_bytes, const void* content,
                                size_t content_bytes) {
  std::string object(128, '\0');
  std::memcpy(&object[16], &length, sizeof(length));
  std::memcpy(&object[header_bytes], content, content_bytes);
  return object;
}

// A compact `str` that is not ASCII, with letters of this width.
template <typename Letter>
std::string PythonText(const std::basic_string<Letter>& text) {
  std::string object = PythonObject(text.size(), 56, text.data(), text.size() * sizeof(Letter));
  object[32] = static_cast<char>(0x20 | sizeof(Letter) << 2);
  return object;
}

inline std::string PythonBytes(const std::string& bytes) {
  return PythonObject(bytes.size(), 32, bytes.data(), bytes.size());
}

}  // namespace tracer::test
