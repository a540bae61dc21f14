// What Java and Node.js must be started with, for their code to have names and callers.
#pragma once

#include <sys/types.h>

#include <string>

#include "binary/module.h"

namespace tracer {

bool IsJavaRuntime(const Module& module);
bool IsNodeRuntime(const Module& module);

// Each names the flags that the process lacks, and is empty if it has all.
std::string NoteOnJavaFlags(pid_t thread);
std::string NoteOnNodeFlags(pid_t thread);

}  // namespace tracer
