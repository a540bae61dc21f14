// Unwinds the stacks of samples as they are drained, and adds the frames that are not on them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/stack_records.h"
#include "record/address_spaces.h"
#include "record/consumer.h"
#include "record/python_code.h"

namespace tracer {

class StackReader : public StackRecordReader {
 public:
  // All arguments must outlive it. `stubs` may be null.
  StackReader(const AddressSpaces& spaces, const StubTable* stubs, FunctionCatalog& catalog,
              Consumer& consumer);

  void AddStack(StackRecord record) override;
  void AddPythonFrames(PythonFramesRecord record) override;
  void AddPythonCode(const PythonCodeRecord& record) override { python_code_.Add(record); }

  // Since the last time.
  UnnamedStacks TakeStacks();
  // On the flags that a JIT lacks, once it has run enough code for that to matter.
  std::vector<std::string> Notes() const;
  uint64_t copied_bytes() const { return copied_bytes_; }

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
  void Count(const StackRecord& record, const Frames& frames);

  const AddressSpaces& spaces_;
  const StubTable* const stubs_;
  Consumer& consumer_;
  std::optional<FrameRules> vdso_rules_;
  AddressRange vdso_;  // From 0.
  PythonCode python_code_;
  absl::flat_hash_map<uint64_t, PythonFramesRecord> python_frames_;  // By task.
  UnnamedStacks stacks_;
  absl::flat_hash_map<SampleRecord, uint32_t> frame_indexes_;
  std::map<std::string, uint64_t> samples_lacking_flags_;  // By the note.
  uint64_t copied_bytes_ = 0;
};

}  // namespace tracer
