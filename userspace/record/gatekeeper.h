#pragma once

#include "record/hold_threads.h"

namespace tracer {

// Takes hold of a thread that waits at a gate, and lets it go on once its new code is armed, or
// unarmed if the recording ends first. Returns at once.
void AnswerGate(HoldThreads& holds, const GateWait& waiting);

}  // namespace tracer
