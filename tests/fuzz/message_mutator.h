#pragma once

#include <random>
#include <string>

namespace tracer::test {

// Changes one field, at any depth, of a protobuf message whose schema it does not know. Changing
// bytes at random would mostly break the lengths of the messages around them.
std::string MutateMessage(const std::string& bytes, std::minstd_rand& random);

}  // namespace tracer::test
