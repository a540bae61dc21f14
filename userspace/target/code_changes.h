// Writing patches into a process, and taking them out. None of its code may be running.
//
// Meanwhile the kernel may be removing breakpoints nearby. So no byte that was read as a breakpoint
// is ever written back: it would stay for ever, and kill the process.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "patch/stub_image.h"
#include "target/process_memory.h"

namespace tracer {

// Whether the patches would displace what they were planned for. Another tool's breakpoint would
// otherwise be lost, or would later be restored into a jump.
bool HasOriginalCode(const ProcessMemory& memory, absl::Span<const Patch> patches, uint64_t bias);

// The changes of each module are in order. The code works after each step, so we may die at any.
// DataLoss means that only some were made.
absl::Status MakeChanges(const ProcessMemory& memory, absl::Span<const CodeChange* const> changes);

// Looks past the first byte, where another tool may have a breakpoint.
bool HasChange(const ProcessMemory& memory, const CodeChange& change);

// Does nothing if it is undone already, or its library has gone.
void UndoChange(const ProcessMemory& memory, const CodeChange& change);

}  // namespace tracer
