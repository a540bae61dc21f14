// The options of a recording, defined once for every command that takes them.
#pragma once

#include <vector>

#include "cli/command.h"
#include "record/recording.h"

namespace tracer {

// Those that decide what is probed, and how.
std::vector<Option> PlanningOptions(RecordOptions& options);

// Those, and all the others.
std::vector<Option> RecordingOptions(RecordOptions& options);

}  // namespace tracer
