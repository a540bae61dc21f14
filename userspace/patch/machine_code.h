#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/strings/string_view.h"
#include "binary/bytes.h"

namespace tracer {

// Instructions that are being put together for a known address.
class MachineCode {
 public:
  explicit MachineCode(uint64_t start) : start_(start) {}

  uint64_t here() const { return start_ + bytes_.size(); }
  const std::string& bytes() const { return bytes_; }
  // Whether all distances have fitted in their 32 bits.
  bool reaches() const { return reaches_; }

  void Put(absl::string_view bytes) { bytes_.append(bytes.data(), bytes.size()); }
  void Put(std::initializer_list<uint8_t> bytes) { bytes_.append(bytes.begin(), bytes.end()); }
  void Put32(std::initializer_list<uint8_t> opcode, uint32_t value) {
    Put(opcode);
    Put(BytesOf(value));
  }
  void Put64(std::initializer_list<uint8_t> opcode, uint64_t value) {
    Put(opcode);
    Put(BytesOf(value));
  }

  // A distance counts from the end of its instruction, which `rest` completes.
  void PutDistance(uint64_t target, absl::string_view rest = "") {
    const auto distance = static_cast<int64_t>(target - (here() + sizeof(int32_t) + rest.size()));
    reaches_ &= distance == static_cast<int32_t>(distance);
    Put32({}, distance);
    Put(rest);
  }
  void PutRelative(std::initializer_list<uint8_t> opcode, uint64_t target,
                   absl::string_view rest = "") {
    Put(opcode);
    PutDistance(target, rest);
  }
  void PutJump(uint64_t target) { PutRelative({0xe9}, target); }
  // Unlike `add`, it leaves the flags alone.
  void MoveStackPointer(int32_t bytes) {
    if (bytes == static_cast<int8_t>(bytes))
      return Put({0x48, 0x8d, 0x64, 0x24, static_cast<uint8_t>(bytes)});
    Put32({0x48, 0x8d, 0xa4, 0x24}, bytes);
  }

  // A short jump forwards. Land must follow, within its reach.
  size_t PutShortJump(uint8_t opcode) {
    Put({opcode, 0});
    return bytes_.size();
  }
  void Land(size_t jump) { bytes_[jump - 1] = static_cast<char>(bytes_.size() - jump); }

 private:
  uint64_t start_;
  std::string bytes_;
  bool reaches_ = true;
};

}  // namespace tracer
