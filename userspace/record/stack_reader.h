// Unwinds the stacks of samples and waits as they are drained, and adds the frames that are not on
// them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/stack_records.h"
#include "record/address_spaces.h"
#include "record/consumer.h"
#include "record/heap_recorder.h"
#include "record/python_code.h"
#include "record/wait_joiner.h"

namespace tracer {

class StackReader : public StackRecordReader {
 public:
  struct Options {
    uint64_t start_ns = 0;  // Of the run, on the monotonic clock.
    const StubTable* stubs = nullptr;
    bool has_spans = false;  // A sample may then lie in a call without having a context.
    HeapRecorder* heap = nullptr;
  };

  // All but the options themselves must outlive it.
  StackReader(const Options& options, const AddressSpaces& spaces, FunctionCatalog& catalog,
              Consumer& consumer);

  void AddStack(StackRecord record) override;
  void AddHeapEvent(const HeapEvent& event) override { options_.heap->Add(event, {}, nullptr); }
  void AddWait(WaitRecord record) override;
  void AddResumption(const ResumptionRecord& record) override { waits_.AddResumption(record); }
  // Reads its stack from the thread, which is still there. `image_ns` is as in TracedProcess.
  void AddOpenWait(OpenWait open, uint64_t image_ns, bool with_stack);
  void AddPythonFrames(PythonFramesRecord record) override;
  void AddPythonCode(const PythonCodeRecord& record) override { python_code_.Add(record); }

  // Since the last time. Unless it is the last, a wait may be kept back until its thread resumes.
  UnnamedStacks TakeStacks(bool is_last);
  // On the flags that a JIT lacks, once it has run enough code for that to matter.
  std::vector<std::string> Notes() const;
  uint64_t copied_bytes() const { return copied_bytes_; }
  uint64_t wait_records() const { return wait_records_; }

 private:
  struct Frames {
    std::vector<SampleRecord> innermost_first;
    bool is_whole = false;
    bool has_jit_code = false;
  };

  void FindOrigin(const AddressSpace& space, StackRecord& record) const;
  NativeStack UnwindNative(const AddressSpace& space, const StackRecord& record);
  PythonFramesRecord TakePythonFrames(const SampleId& id);
  void AddRun(const PythonFramesRecord::Run& run, uint32_t instruction, Frames& frames) const;
  Frames FramesOf(const AddressSpace& space, const StackRecord& record);
  void AddHeapStack(const AddressSpace& space, const HeapEvent& event, StackRecord& record);
  void Count(const StackRecord& record, const Frames& frames);
  Incident IncidentAt(TaskIds task, uint64_t time_ns, uint64_t goroutine_call_ns) const;
  void Keep(JoinedWait joined);

  const Options options_;
  const AddressSpaces& spaces_;
  Consumer& consumer_;
  std::optional<FrameRules> vdso_rules_;
  AddressRange vdso_;  // From 0.
  PythonCode python_code_;
  absl::flat_hash_map<uint64_t, PythonFramesRecord> python_frames_;  // By task.
  WaitJoiner waits_;
  StackInterner interner_;
  UnnamedStacks& stacks_ = interner_.stacks();
  std::map<std::string, uint64_t> samples_lacking_flags_;  // By the note.
  uint64_t copied_bytes_ = 0;
  uint64_t wait_records_ = 0;
};

}  // namespace tracer
