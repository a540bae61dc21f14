// What the symbols of a process's modules show that it may do.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "binary/module.h"

namespace tracer {

// The C library and its like, which do such things only when the program asks them to.
bool IsRuntime(const Module& module);

// "app uses dlopen", for the first such use outside the runtime libraries.
std::optional<std::string> FindUse(absl::Span<const Module* const> modules,
                                   absl::Span<const absl::string_view> names);

std::optional<std::string> FindUseOfSignalHandlers(absl::Span<const Module* const> modules);

}  // namespace tracer
