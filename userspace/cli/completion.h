#pragma once

#include <string>
#include <vector>

namespace tracer {

// For the shells' scripts in packaging/. `words` follow "tracer", up to the one being typed. Gives
// a line "WORD<tab>HELP" for each candidate, or else ":files" or ":commands" for the shell to list.
std::string Complete(std::vector<std::string> words);

}  // namespace tracer
