// Reads a process's code before its first plan, so that this can be done while the kernel checks
// the BPF programs.
#pragma once

#include <sys/types.h>

#include <functional>

#include "plan/code_facts.h"
#include "record/arming_options.h"
#include "target/modules.h"

namespace tracer {

struct KnownCode {
  ModuleCache modules;
  CodeFacts facts;
};

// For a command that is held at its exec. Its libraries are not mapped yet, so they are guessed. A
// wrong guess or a failure only costs time, since arming looks at the process again.
KnownCode ReadAheadAtExec(const ArmingOptions& options, pid_t pid);

}  // namespace tracer
