#include "record/stack_reader.h"

#include <elf.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/limits.h"
#include "binary/bytes.h"
#include "profile/arithmetic.h"
#include "target/process_memory.h"

namespace tracer {
namespace {

using Place = SampleRecord::Place;

// Ours is the same as any other process's. Its section headers are its last bytes.
absl::StatusOr<ElfFile> OpenVdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return absl::NotFoundError("there is no vDSO");
  const absl::StatusOr<UniqueFd> copy =
      MakeMemoryFile({reinterpret_cast<const char*>(header),
                      header->e_shoff + size_t{header->e_shnum} * header->e_shentsize});
  return copy.ok() ? ElfFile::Open(*copy, "the vDSO") : copy.status();
}

SampleRecord InFile(const MappedCode& code, uint64_t address) {
  return {.place = Place::kInFile,
          .inode = static_cast<uint32_t>(code.file->stamp().inode),
          .file_bytes = static_cast<uint64_t>(code.file->stamp().size),
          .file_offset = address - code.range.start + code.file_offset};
}

// The same few functions begin every thread, and would only push the program's own aside.
void DropStartUp(const AddressSpace& space, uint64_t time_ns, std::vector<NativeFrame>& frames) {
  constexpr int kMostDropped = 3;
  for (int dropped = 0; dropped < kMostDropped && frames.size() > 1; ++dropped) {
    const MappedCode* code = space.Find(frames.back().address, time_ns);
    if (dropped > 0 && (code == nullptr || !code->file->is_c_library())) break;
    frames.pop_back();
  }
}

}  // namespace

StackReader::StackReader(const Options& options, const AddressSpaces& spaces,
                         FunctionCatalog& catalog, Consumer& consumer)
    : options_(options), spaces_(spaces), consumer_(consumer), python_code_(catalog) {
  absl::StatusOr<ElfFile> vdso = OpenVdso();
  if (!vdso.ok()) return;
  vdso_ = vdso->SpanOfCode();
  vdso_rules_.emplace(*std::move(vdso));
}

void StackReader::AddPythonFrames(PythonFramesRecord record) {
  const uint64_t task = record.id.task;
  python_frames_[task] = std::move(record);
}

PythonFramesRecord StackReader::TakePythonFrames(const SampleId& id) {
  auto entry = python_frames_.extract(id.task);
  const bool belongs = entry && entry.mapped().id.time_ns == id.time_ns;
  return belongs ? std::move(entry.mapped()) : PythonFramesRecord();
}

void StackReader::FindOrigin(const AddressSpace& space, StackRecord& record) const {
  SampleRecord& sample = record.sample;
  if (const MappedCode* code = space.Find(sample.address, record.id.time_ns)) {
    // The kernel gives no file while the mappings are being changed, or for code that was moved.
    if (sample.place != Place::kInFile) sample = InFile(*code, sample.address);
    return;
  }
  if (options_.stubs == nullptr) return;
  const SampleRecord in_stub = std::exchange(sample, options_.stubs->Explain(sample));
  if (sample.place != Place::kInFile || sample == in_stub) return;
  // It has just run a displaced instruction, so its registers are as they would be after that.
  if (const auto last_byte = space.AddressOf(sample.inode, sample.file_bytes, sample.file_offset))
    record.stack.registers[kDwarfInstructionPointer] = *last_byte + 1;
}

NativeStack StackReader::UnwindNative(const AddressSpace& space, const StackRecord& record) {
  NativeStack stack = Unwind(record.stack, [&](uint64_t address) -> const FrameRule* {
    if (const MappedCode* code = space.Find(address, record.id.time_ns))
      return code->file->RuleAt(address - code->bias);
    return vdso_rules_ && vdso_.Contains(address - record.vdso)
               ? vdso_rules_->At(address - record.vdso)
               : nullptr;
  });
  if (stack.is_whole) DropStartUp(space, record.id.time_ns, stack.frames);
  return stack;
}

void StackReader::AddRun(const PythonFramesRecord::Run& run, uint32_t instruction,
                         Frames& frames) const {
  for (const uint64_t key : run.code_keys) {
    const PythonCode::Code* code = python_code_.Find(key);
    const uint32_t at = std::exchange(instruction, UINT32_MAX);
    if (code == nullptr) continue;
    frames.innermost_first.push_back({.place = Place::kInFunction,
                                      .function = code->function,
                                      .line = frames.innermost_first.empty()
                                                  ? PythonLineAt(code->lines, code->first_line, at)
                                                  : 0});
  }
}

StackReader::Frames StackReader::FramesOf(const AddressSpace& space, const StackRecord& record) {
  const NativeStack native = UnwindNative(space, record);
  const PythonFramesRecord python = TakePythonFrames(record.id);
  Frames frames{.is_whole = native.is_whole && !python.lacks_frames};
  std::vector<SampleRecord>& all = frames.innermost_first;
  auto run = python.runs.begin();
  for (const auto& [address, end] : native.frames) {
    const auto first_run = run;
    for (; run != python.runs.end() && run->in_native_frame < end; ++run)
      AddRun(*run, run == python.runs.begin() ? python.instruction : UINT32_MAX, frames);
    const MappedCode* code = space.Find(address, record.id.time_ns);
    if (address == native.frames[0].address && record.sample.place == Place::kInFile) {
      all.push_back(record.sample);
    } else if (code != nullptr) {
      all.push_back(InFile(*code, address));
    } else if (vdso_.Contains(address - record.vdso)) {
      all.push_back({.place = Place::kInVdso});
    } else {
      all.push_back({Place::kInMemory, record.sample.pid, address, record.sample.user});
    }
    all.back().runs_script = run != first_run;
    frames.has_jit_code |= code == nullptr && all.back().place != Place::kInVdso;
    for (const auto& [slot, function] : record.tail_callers) {
      if (slot + kStackWordBytes == end)
        all.push_back({.place = Place::kInTailCaller, .function = function});
    }
  }
  // The native frames that run them were not reached.
  for (; run != python.runs.end(); ++run) AddRun(*run, UINT32_MAX, frames);
  return frames;
}

// The stack of an allocator's call begins in its caller.
void StackReader::AddHeapStack(const AddressSpace& space, const HeapEvent& event,
                               StackRecord& record) {
  StackCopy& stack = record.stack;
  uint64_t& instruction = stack.registers[kDwarfInstructionPointer];
  if (event.place == HeapEvent::Place::kAtCall) {
    uint64_t& pointer = stack.registers[kDwarfStackPointer];
    instruction = ValueAt<uint64_t>(stack.bytes, pointer - stack.start).value_or(0);
    pointer += kStackWordBytes;
  }
  // A watchpoint, like a call, leaves the thread past the instruction.
  if (event.place != HeapEvent::Place::kAnywhere || event.kind == HeapEvent::Kind::kWatchpointHit)
    --instruction;
  options_.heap->Add(event, FramesOf(space, record).innermost_first, &stack);
}

Incident StackReader::IncidentAt(TaskIds task, uint64_t time_ns, uint64_t goroutine_call_ns) const {
  return {task, Minus(time_ns, options_.start_ns), Minus(goroutine_call_ns, options_.start_ns)};
}

void StackReader::Count(const StackRecord& record, const Frames& frames) {
  SampledStacks& sampled = record.events > 0 ? stacks_.of_event : stacks_.of_clock;
  const StackId stack = interner_.Intern(frames.innermost_first, sampled.table);
  const bool is_whole = frames.is_whole && frames.innermost_first.size() <= kMostStackDepth;
  sampled.counts[{consumer_.ContextIdOf(record.context), stack, is_whole}] +=
      std::max<uint64_t>(record.events, 1);
  // The time of a sample matters only within a call.
  if (record.events > 0 || (record.context == ContextTable::kRoot && !options_.has_spans)) return;
  stacks_.timed_samples.push_back(
      {IncidentAt(record.task, record.id.time_ns, record.goroutine_call_ns), stack});
}

void StackReader::AddStack(StackRecord record) {
  static const AddressSpace kUnknownSpace;
  copied_bytes_ += record.stack.bytes.size();
  const auto known = spaces_.Find(record.image_ns, static_cast<pid_t>(record.sample.pid));
  const AddressSpace& space = known == nullptr ? kUnknownSpace : *known;
  if (record.heap) return AddHeapStack(space, *record.heap, record);
  FindOrigin(space, record);
  const SampleRecord& own = record.sample;
  if (own.place == Place::kInStub) {
    if (record.events == 0 && !record.is_for_wait) consumer_.CountSample(own, record.context);
    return;
  }
  Frames frames = FramesOf(space, record);
  stacks_.may_get_names_late |= space.names_code_late;
  if (record.is_for_wait)
    return waits_.AddStack(record.id,
                           {std::move(frames.innermost_first), record.goroutine_call_ns});
  // Time in Python's evaluation loop is that of the function which it runs.
  const SampleRecord& innermost = frames.innermost_first[0];
  if (record.events == 0)
    consumer_.CountSample(innermost.place == Place::kInFunction ? innermost : own, record.context);
  Count(record, frames);
  if (frames.has_jit_code && !space.missing_flags.empty())
    ++samples_lacking_flags_[space.missing_flags];
}

void StackReader::AddWait(WaitRecord record) {
  ++wait_records_;
  waits_.AddWait(std::move(record));
}

void StackReader::AddOpenWait(OpenWait open, uint64_t image_ns, bool with_stack) {
  JoinedWait wait{.record = open.wait,
                  .object = std::move(open.object),
                  .image_ns = image_ns,
                  .is_unfinished = true};
  const Thread& thread = open.wait.waiter;
  const auto tid = static_cast<pid_t>(thread.tid);
  const auto space = with_stack ? spaces_.Find(image_ns, static_cast<pid_t>(thread.pid)) : nullptr;
  if (space != nullptr) {
    const std::string bytes =
        ProcessMemory(tid, O_RDONLY).Read(open.stack_pointer, size_t{MAX_STACK_PAGES} * PAGE_BYTES);
    StackRecord record{.id = {.time_ns = open.wait.end_ns},
                       .sample = {.pid = thread.pid},
                       .stack = {.start = open.stack_pointer, .bytes = bytes}};
    record.stack.registers[kDwarfInstructionPointer] = open.instruction_pointer;
    record.stack.registers[kDwarfStackPointer] = open.stack_pointer;
    record.stack.registers[kDwarfFramePointer] = open.frame_pointer;
    if (IsWaitingAt(tid, open.stack_pointer, open.instruction_pointer))
      wait.stack.innermost_first = FramesOf(*space, record).innermost_first;
  }
  waits_.AddWhole(std::move(wait));
}

void StackReader::Keep(JoinedWait joined) {
  WaitRecord& record = joined.record;
  StackTable& table = stacks_.of_clock.table;
  const TaskIds task{record.waiter.pid, record.waiter.tid};
  const TaskIds waker{record.waker.pid, record.waker.tid};
  UnnamedWait& unnamed = stacks_.waits.emplace_back(
      UnnamedWait{{IncidentAt(task, record.start_ns, joined.stack.goroutine_call_ns),
                   record.end_ns - record.start_ns,
                   {std::move(record.reason), std::move(joined.object.name),
                    interner_.Intern(joined.stack.innermost_first, table), record.waker_kind,
                    record.waker.name, interner_.Intern(joined.waker_stack.innermost_first, table)},
                   waker,
                   joined.is_unfinished},
                  record.stands_for_ns});
  stacks_.threads[task] = std::move(record.waiter);
  if (waker.tid != 0) stacks_.threads.try_emplace(waker, std::move(record.waker));
  const std::optional<uint64_t> address = joined.object.address;
  const auto space =
      address ? spaces_.Find(joined.image_ns, static_cast<pid_t>(task.pid)) : nullptr;
  if (const MappedCode* owner = space == nullptr ? nullptr : space->FindOwnerOfData(*address)) {
    unnamed.lock = InFile(*owner, *address);
    unnamed.lock->address = *address - owner->bias;
  }
}

UnnamedStacks StackReader::TakeStacks(bool is_last) {
  // A thread that was woken may go without a CPU for long, but not for ever.
  constexpr uint64_t kPatienceForResumptionNs = 2'000'000'000;
  const uint64_t now_ns = MonotonicNs();
  for (JoinedWait& wait : waits_.Take(is_last ? UINT64_MAX : now_ns - kPatienceForResumptionNs))
    Keep(std::move(wait));
  python_code_.ForgetOld(now_ns);
  // Those whose native stack found no room in the ring.
  absl::erase_if(python_frames_, [now_ns](const auto& entry) {
    return now_ns - entry.second.id.time_ns > kLifeOfPythonKeyNs;
  });
  return interner_.Take();
}

std::vector<std::string> StackReader::Notes() const {
  constexpr uint64_t kFewestSamples = 10;
  std::vector<std::string> notes;
  for (const auto& [note, samples] : samples_lacking_flags_) {
    if (samples >= kFewestSamples) notes.push_back(note);
  }
  return notes;
}

}  // namespace tracer
