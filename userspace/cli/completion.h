#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/command.h"

namespace tracer {

// For the shells' scripts in packaging/. `words` follow "tracer", up to the one being typed. Gives
// a line "WORD<tab>HELP" for each candidate, or else ":files" or ":commands" for the shell to list.
std::string Complete(const std::vector<std::unique_ptr<Command>>& commands,
                     std::vector<std::string> words);

}  // namespace tracer
