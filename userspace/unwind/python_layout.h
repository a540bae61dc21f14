// Where a build of CPython keeps its threads, frames and code objects.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "binary/module.h"
#include "bpf/shared_stacks.h"

namespace tracer {

// With a link-time address. Nothing if the module is no interpreter, and an error that says so if
// its version is one whose frames cannot be read.
absl::StatusOr<std::optional<python_layout>> FindPythonLayout(const Module& module);

}  // namespace tracer
