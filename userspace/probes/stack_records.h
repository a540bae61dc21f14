// What the programs send on the ring for stacks.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "probes/heap_events.h"
#include "probes/records.h"
#include "probes/wait_records.h"
#include "unwind/python_objects.h"
#include "unwind/unwinder.h"

namespace tracer {

struct StackRecord {
  SampleId id;
  SampleRecord sample;
  KernelContextId context = 0;
  uint64_t image_ns = 0;           // As in TracedProcess.
  uint64_t events = 0;             // How many it stands for. 0 for a tick of the clock.
  uint64_t goroutine_call_ns = 0;  // As in Incident, but on the monotonic clock.
  TaskIds task;
  bool is_for_wait = false;
  std::optional<HeapEvent> heap;
  uint64_t vdso = 0;
  StackCopy stack;
  // Calls in progress that have left by a jump, with the address of their return address. The
  // innermost first.
  std::vector<std::pair<uint64_t, FunctionId>> tail_callers;
};

struct PythonFramesRecord {
  // The frames that one call of the evaluation loop runs.
  struct Run {
    std::vector<uint64_t> code_keys;  // The innermost first.
    uint64_t in_native_frame = 0;     // An address on the stack.
  };

  SampleId id;
  std::vector<Run> runs;     // Likewise.
  uint32_t instruction = 0;  // How many bytes into its code the innermost frame is.
  bool lacks_frames = false;
};

// It comes before the native stack of the first sample that has its key.
struct PythonCodeRecord {
  uint64_t key = 0;
  uint32_t first_line = 0;
  PythonTextHeaders headers;
  absl::string_view name;  // These three are the starts of objects.
  absl::string_view file;
  absl::string_view lines;
};

// After this long, a key is no longer used.
extern const uint64_t kLifeOfPythonKeyNs;

// Views last only for the call.
class StackRecordReader {
 public:
  virtual ~StackRecordReader() = default;

  virtual void AddStack(StackRecord record) = 0;
  virtual void AddHeapEvent(const HeapEvent& event) = 0;  // One that has no stack.
  virtual void AddWait(WaitRecord record) = 0;
  virtual void AddResumption(const ResumptionRecord& record) = 0;
  virtual void AddPythonFrames(PythonFramesRecord record) = 0;
  virtual void AddPythonCode(const PythonCodeRecord& record) = 0;
};

void DecodeStackRecord(const void* record, StackRecordReader& reader);

}  // namespace tracer
