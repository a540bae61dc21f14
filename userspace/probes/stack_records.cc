#include "probes/stack_records.h"

#include "bpf/shared_waits.h"
#include "x86/saved_registers.h"

namespace tracer {
namespace {

// `in` is a heap_record or a stack_record.
template <typename Record>
HeapEvent HeapEventOf(const Record& in, const heap_event& event, uint32_t pid) {
  HeapEvent out = HeapEventIn(event);
  out.pid = static_cast<pid_t>(pid);
  out.tid = static_cast<pid_t>(in.tid);
  out.time_ns = in.time_ns;
  out.image_ns = in.image_ns;
  return out;
}

StackRecord StackIn(const stack_record& in) {
  StackRecord out{
      .id = {in.task, in.time_ns},
      .sample = SampleIn(in.sample),
      .context = in.sample.context,
      .image_ns = in.image_ns,
      .events = in.events,
      .goroutine_call_ns = in.goroutine_call_ns,
      .task = {in.sample.pid, in.tid},
      .is_for_wait = in.is_for_wait != 0,
      .vdso = in.vdso,
      .stack = {.registers = ToDwarfRegisters(in.registers),
                .start = in.start,
                .bytes = {reinterpret_cast<const char*>(&in + 1), size_t{in.pages} * PAGE_BYTES},
                .top = in.top,
                .outer_returns = {in.outer_returns, in.outer_returns + in.outer_return_count}}};
  for (const auto& [slot, function] : absl::MakeSpan(in.tail_callers, in.tail_caller_count))
    out.tail_callers.emplace_back(slot, function);
  if (in.heap.kind != HEAP_NO_EVENT) out.heap = HeapEventOf(in, in.heap, in.sample.pid);
  return out;
}

PythonFramesRecord PythonFramesIn(const python_frames_record& in) {
  PythonFramesRecord out{.id = {in.task, in.time_ns}, .instruction = in.instruction};
  std::vector<uint64_t> keys;
  for (const uint64_t word : absl::MakeSpan(in.words, in.word_count)) {
    if ((word & PYTHON_CODE_BIT) != 0) {
      keys.push_back(word);
    } else {
      out.runs.push_back({std::exchange(keys, {}), word});
    }
  }
  out.lacks_frames = in.lacks_frames != 0 || !keys.empty();
  return out;
}

PythonCodeRecord PythonCodeIn(const python_code_record& in) {
  return {.key = in.key,
          .first_line = in.first_line,
          .headers = {in.ascii_header_bytes, in.text_header_bytes},
          .name = {in.name, sizeof(in.name)},
          .file = {in.file, sizeof(in.file)},
          .lines = {in.lines, sizeof(in.lines)}};
}

}  // namespace

const uint64_t kLifeOfPythonKeyNs = uint64_t{1} << PYTHON_EPOCH_BITS;

void DecodeStackRecord(const void* record, StackRecordReader& reader) {
  switch (static_cast<stack_record_kind>(*static_cast<const uint32_t*>(record))) {
    case STACK_RECORD_NATIVE:
      return reader.AddStack(StackIn(*static_cast<const stack_record*>(record)));
    case STACK_RECORD_HEAP: {
      const auto& in = *static_cast<const heap_record*>(record);
      return reader.AddHeapEvent(HeapEventOf(in, in.event, in.pid));
    }
    case STACK_RECORD_WAIT:
      return reader.AddWait(WaitIn(*static_cast<const wait_record*>(record)));
    case STACK_RECORD_RESUMPTION:
      return reader.AddResumption(ResumptionIn(*static_cast<const resumption_record*>(record)));
    case STACK_RECORD_PYTHON_FRAMES:
      return reader.AddPythonFrames(
          PythonFramesIn(*static_cast<const python_frames_record*>(record)));
    case STACK_RECORD_PYTHON_CODE:
      return reader.AddPythonCode(PythonCodeIn(*static_cast<const python_code_record*>(record)));
  }
}

}  // namespace tracer
