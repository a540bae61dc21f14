// For a program that a stranger's file may take over.
#pragma once

namespace tracer {

// From here on, this process and what it execs can only read files and print, briefly. For use
// between fork and exec.
bool ConfineToReading();

}  // namespace tracer
