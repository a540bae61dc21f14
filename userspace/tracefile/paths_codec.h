// Between the counts within a function and their message.
#pragma once

#include <optional>

#include "profile/paths.h"

namespace tracer {
namespace wire {
class FunctionPaths;
}

void EncodePaths(const FunctionPaths& function, wire::FunctionPaths& out);

// Nothing if it refers to a block or a file that it lacks.
std::optional<FunctionPaths> DecodePaths(const wire::FunctionPaths& in);

}  // namespace tracer
