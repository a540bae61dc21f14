#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/command.h"

namespace tracer {

// The sections of the man page that describe each command, in roff.
std::string ManualOf(const std::vector<std::unique_ptr<Command>>& commands);

}  // namespace tracer
