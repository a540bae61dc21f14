#pragma once

#include <cstdint>
#include <random>
#include <string>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tracer::test {

// Changes one field, at any depth, of a protobuf message whose schema it does not know. Changing
// bytes at random would mostly break the lengths of the messages around them.
std::string MutateMessage(const std::string& bytes, std::minstd_rand& random);

}  // namespace tracer::test
