#include "patch/heap_stubs.h"

#include <cmath>

#include "base/status.h"
#include "binary/bytes.h"
#include "code/stack_use.h"
#include "patch/machine_code.h"
#include "patch/patch_chooser.h"

// The stubs' private memory begins with 64 countdowns. The stack pointer selects one, so that
// threads seldom share it. Each takes 64 bytes, with these fields:
//
//      0  the bytes left until the next sample
//      8  the period with which that distance was drawn
//     16  the state of the random number generator
//     24  the return address of the latest allocating call other than malloc, by which malloc
//         knows that such a function has jumped to it, and does not sample the block again
//     32  the value of the countdown just after the latest sample
//
// The filter follows, with one byte for each hash of a block's address, and then a bucket of eight
// addresses for each hash. The byte counts the sampled blocks in the bucket. Its bit 7 says that a
// block did not fit, after which every release with that hash passes the trap.
//
// At a trap, the word below the stack pointer is a *note* for BPF. After an allocation it is the
// period, and before a release it is how many bytes were allocated since the latest sample.
asm(R"(
  .pushsection .rodata
  .set .Lheap_filter, 4096
  .set .Lheap_buckets, 5*4096
  .set .Lheap_undoing, 24
  .set .Lheap_mark, 0x7472616365724850

  .macro tracer_heap_countdown name
  mov %esp, %eax
  shr $17, %eax
  and $0xfc0, %eax
  add .L\name\()_memory(%rip), %rax
  .endm

  # Sets rax to the block's count in the filter, and rdx to its bucket.
  .macro tracer_heap_bucket name, block
  imul $0x9e3779b1, \block, %eax
  shr $18, %eax
  mov %rax, %rdx
  shl $6, %rdx
  add .L\name\()_memory(%rip), %rax
  add .L\name\()_memory(%rip), %rdx
  add $.Lheap_filter, %rax
  add $.Lheap_buckets, %rdx
  .endm

  # Goes on with the function if the stub of another is calling it. No register keeps the mark.
  .macro tracer_heap_pass_if_marked name
  cmpl $.Lheap_mark & 0xffffffff, 8(%rsp)
  jne 9f
  cmpl $.Lheap_mark >> 32, 12(%rsp)
  je .L\name\()_end
9:
  .endm

  # Calls the function, with the note at -8(%rsp). Only rax is changed afterwards.
  .macro tracer_heap_call name
  sub $88, %rsp
  .set .Lheap_at, 8
  .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11
  mov %\register, .Lheap_at(%rsp)
  .set .Lheap_at, .Lheap_at + 8
  .endr
  movl $.Lheap_mark & 0xffffffff, (%rsp)
  movl $.Lheap_mark >> 32, 4(%rsp)
  cmpq $0, .L\name\()_twin(%rip)
  jne 8f
  call .L\name\()_end
  jmp 9f
8:call *.L\name\()_twin(%rip)
9:movq $0, (%rsp)
  .set .Lheap_at, 8
  .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11
  mov .Lheap_at(%rsp), %\register
  .set .Lheap_at, .Lheap_at + 8
  .endr
  add $88, %rsp
  # An exception could not pass our frame, so the function throws it only now.
  test %rax, %rax
  jnz 9f
  cmpq $0, .L\name\()_twin(%rip)
  jne .L\name\()_end
9:
  .endm

  .macro tracer_heap_begin name
  .hidden tracer_heap_\name; .globl tracer_heap_\name
  .balign 4
tracer_heap_\name:
  .irp label, entry, before, after, end
  .long .L\name\()_\label - .L\name\()_memory
  .endr
.L\name\()_memory: .quad 0
.L\name\()_period: .quad 0
.L\name\()_twin: .quad 0
  .endm

  tracer_heap_begin entry_only
  .fill .Lheap_undoing, 1, 0x90
.Lentry_only_entry:
.Lentry_only_before:
.Lentry_only_after:
  nop
.Lentry_only_end:

  tracer_heap_begin every_call
  .fill .Lheap_undoing, 1, 0x90
.Levery_call_entry:
  tracer_heap_pass_if_marked every_call
  movq $0, -8(%rsp)
.Levery_call_before:
  nop
  tracer_heap_call every_call
.Levery_call_after:
  nop
  ret
.Levery_call_end:

  .macro tracer_heap_sampler name, size=, factor=, releases=0, result_in_memory=0
  tracer_heap_begin \name
.L\name\()_intervals: .fill 256, 2, 0

  .ifnb \size
  # The countdown in rax has run out.
.L\name\()_sample:
  mov %rcx, -16(%rsp)
  mov %rdx, -24(%rsp)
  mov 8(%rax), %rcx
  mov %rcx, -8(%rsp)
  mov .L\name\()_period(%rip), %rcx
  mov (%rcx), %ecx
  mov %rcx, 8(%rax)
  movq $-1, (%rax)
  # Without a breakpoint on the trap, the tracer is gone.
  cmpb $0xcc, .L\name\()_after(%rip)
  jne 1f
  cmp $1, %ecx
  jb 1f
  movq $0, (%rax)
  je 2f
  imul $0x2c9277b5, 16(%rax), %edx
  lea 1(%rdx), %edx
  mov %edx, 16(%rax)
  shr $24, %edx
  lea .L\name\()_intervals(%rip), %rcx
  movzwl (%rcx,%rdx,2), %edx
  imul 8(%rax), %rdx
  shr $12, %rdx
  inc %rdx
  mov %rdx, (%rax)
2:
  .ifc \name, malloc
  # Another function has jumped here, and the block had its chance there.
  mov (%rsp), %rcx
  cmp 24(%rax), %rcx
  jne 3f
  .else
  jmp 3f
  .endif
1:mov -16(%rsp), %rcx
  mov -24(%rsp), %rdx
  jmp .L\name\()_end
3:mov -16(%rsp), %rcx
  mov -24(%rsp), %rdx
  tracer_heap_pass_if_marked \name
  tracer_heap_call \name
  mov %rax, -16(%rsp)
  mov %rcx, -24(%rsp)
  mov %rdx, -32(%rsp)
  mov %rsi, -40(%rsp)
  mov %r8, -48(%rsp)
  mov %rax, %rsi
  .if \result_in_memory
  test %eax, %eax
  jnz 3f
  mov (%rdi), %rsi
  .endif
  test %rsi, %rsi
  jz 3f
  tracer_heap_countdown \name
  mov (%rax), %rcx
  mov %rcx, 32(%rax)
  tracer_heap_bucket \name, %esi
  mov %rax, %r8
  mov $8, %ecx
1:xor %eax, %eax
  lock cmpxchg %rsi, -8(%rdx,%rcx,8)
  je 2f
  loop 1b
  lock orb $0x80, (%r8)
  jmp 3f
2:lock incb (%r8)
3:mov -16(%rsp), %rax
  mov -24(%rsp), %rcx
  mov -32(%rsp), %rdx
  mov -40(%rsp), %rsi
  mov -48(%rsp), %r8
.L\name\()_after:
  nop
  ret
  .else
.L\name\()_after:
  .endif

  .if \releases
  # The block may be a sampled one.
.L\name\()_look_up:
  test %rdi, %rdi
  jz .L\name\()_released
  mov %rcx, -24(%rsp)
  mov %rdx, -32(%rsp)
  mov %rsi, -40(%rsp)
  tracer_heap_bucket \name, %edi
  movzbl (%rax), %esi
  and $0x80, %esi
  mov $8, %ecx
1:cmp %rdi, -8(%rdx,%rcx,8)
  jne 2f
  movq $0, -8(%rdx,%rcx,8)
  lock decb (%rax)
  inc %esi
2:dec %ecx
  jnz 1b
  tracer_heap_countdown \name
  mov 32(%rax), %rcx
  sub (%rax), %rcx
  mov %rcx, -8(%rsp)
  test %esi, %esi
  mov -16(%rsp), %rax
  mov -24(%rsp), %rcx
  mov -32(%rsp), %rdx
  mov -40(%rsp), %rsi
  jz .L\name\()_released
.L\name\()_before:
  nop
  jmp .L\name\()_released
  .else
.L\name\()_before:
  .endif

  .fill .Lheap_undoing, 1, 0x90
.L\name\()_entry:
  .if \releases
  mov %rax, -16(%rsp)
  imul $0x9e3779b1, %edi, %eax
  shr $18, %eax
  add .L\name\()_memory(%rip), %rax
  cmpb $0, .Lheap_filter(%rax)
  mov -16(%rsp), %rax
  jne .L\name\()_look_up
.L\name\()_released:
  .endif
  .ifnb \size
  tracer_heap_countdown \name
  .ifc \name, malloc
  sub \size, (%rax)
  .else
  mov %r11, -16(%rsp)
  mov (%rsp), %r11
  mov %r11, 24(%rax)
  mov \size, %r11
  .ifnb \factor
  imul \factor, %r11
  .endif
  sub %r11, (%rax)
  mov -16(%rsp), %r11
  .endif
  jbe .L\name\()_sample
  .endif
.L\name\()_end:
  .endm

  tracer_heap_sampler malloc, %rdi
  tracer_heap_sampler calloc, %rdi, %rsi
  tracer_heap_sampler memalign, %rsi
  tracer_heap_sampler posix_memalign, %rdx, result_in_memory=1
  tracer_heap_sampler realloc, %rsi, releases=1
  tracer_heap_sampler rust_realloc, %rcx, releases=1
  tracer_heap_sampler free, releases=1
  .popsection
)");

// The header of each routine above. The routine's code follows it, and these are offsets in that
// code.
struct HeapRoutineLabels {
  uint32_t entry, before, after, end;
};
extern "C" const HeapRoutineLabels tracer_heap_entry_only[], tracer_heap_every_call[],
    tracer_heap_malloc[], tracer_heap_calloc[], tracer_heap_memalign[],
    tracer_heap_posix_memalign[], tracer_heap_realloc[], tracer_heap_rust_realloc[],
    tracer_heap_free[];

namespace tracer {
namespace {

// The room before each routine's entry.
constexpr size_t kMostUndoingBytes = 24;
static_assert(kMostUndoingBytes == 24 && kInAllocatorMark == 0x7472616365724850,
              "the assembly has these numbers too, as .Lheap_undoing and .Lheap_mark");

// Quantiles of the exponential distribution, in 4096ths of its mean.
std::string RandomIntervals() {
  constexpr int kCount = 256;
  std::string table;
  for (int i = 0; i < kCount; ++i)
    table += std::string(BytesOf(static_cast<uint16_t>(-std::log((i + 0.5) / kCount) * 4096)));
  return table;
}

// The argument registers that the function or its stub may read.
RegisterSet ArgumentsOf(const AllocatorFunction& function) {
  const RegisterSet first = Only(Register::kRdi);
  const RegisterSet three = first | Only(Register::kRsi) | Only(Register::kRdx);
  if (function.role >= AllocatorRole::kExitHandlers) return first;
  return function.role == AllocatorRole::kRustRealloc ? three | Only(Register::kRcx) : three;
}

// Whether a prologue instruction can be undone, and then run again with the same effect. A register
// that it pushes is added to `free_to_change`, since undoing the push restores it.
bool CanBeUndone(const Instruction& instruction, RegisterSet& free_to_change) {
  if (instruction.flow != Flow::kNext || instruction.writes_memory ||
      instruction.is_tied_to_address)
    return false;
  if (instruction.operation == Operation::kPush) {
    free_to_change |= Only(instruction.first);
    return instruction.first != Register::kNone && instruction.first != Register::kRsp &&
           StackGrowth(instruction) == sizeof(uint64_t);
  }
  return StackGrowth(instruction).value_or(-1) >= 0 &&
         (instruction.writes & ~(free_to_change | Only(Register::kRsp))) == 0;
}

std::string UndoPrologue(absl::string_view prologue, Patch::Form form) {
  const absl::Span<const uint8_t> bytes(reinterpret_cast<const uint8_t*>(prologue.data()),
                                        prologue.size());
  std::string all;
  for (uint64_t offset = 0; offset < bytes.size();) {
    const Instruction instruction = Decode(bytes.subspan(offset), offset).value();
    const auto number = static_cast<uint8_t>(instruction.first);
    MachineCode undo(0);
    if (instruction.operation == Operation::kPush) {
      if (number >= 8) undo.Put({0x41});
      undo.Put({static_cast<uint8_t>(0x58 | number % 8)});  // pop
    } else if (const int64_t growth = StackGrowth(instruction).value_or(0); growth > 0) {
      undo.MoveStackPointer(static_cast<int32_t>(growth));
    }
    all.insert(0, undo.bytes());
    offset += instruction.length;
  }
  MachineCode drop_return_address(0);
  if (form == Patch::Form::kCall) drop_return_address.MoveStackPointer(sizeof(uint64_t));
  return drop_return_address.bytes() + all;
}

}  // namespace

absl::StatusOr<std::vector<Patch>> PatchAllocator(const Module& module, const Entrances& entrances,
                                                  const AllocatorFunction& function,
                                                  bool sees_all) {
  if (function.is_part_of_allocator() && function.may_throw && !function.nothrow_twin)
    return absl::FailedPreconditionError("an exception could not pass its stub");
  if (function.role == AllocatorRole::kMmap)
    return absl::FailedPreconditionError("it has the breakpoint of a gate");
  const uint64_t start = function.symbol->range.start;
  ASSIGN_OR_RETURN(const FunctionBody body, FunctionBody::Decode(module, start));
  const std::set<uint64_t> probed;
  const PatchRules rules{module, entrances, probed, true};
  PatchChooser chooser(rules, body);
  RETURN_IF_ERROR(chooser.AddEntry(false).status());
  std::vector<Patch> patches = chooser.TakePatches();
  Patch& patch =
      *std::ranges::find_if(patches, [](const Patch& one) { return !one.hooks.empty(); });
  RegisterSet free_to_change =
      (kScratchRegisters | Only(Register::kR10) | Only(Register::kR11)) & ~ArgumentsOf(function);
  for (const Instruction& instruction : body.StraightRun(start)) {
    if (instruction.address < patch.address && !CanBeUndone(instruction, free_to_change))
      return absl::FailedPreconditionError("its first instructions cannot be run twice");
  }
  const absl::Span<const uint8_t> prologue =
      module.file().BytesAt(start).first(patch.address - start);
  patch.hooks[0].function = kHeapPeriod;
  patch.heap = {function, sees_all, {prologue.begin(), prologue.end()}};
  if (UndoPrologue(patch.heap->prologue, patch.form).size() > kMostUndoingBytes)
    return absl::FailedPreconditionError("too many instructions come before its patch");
  std::ranges::sort(patches, {}, &Patch::address);
  return patches;
}

HeapRoutine MakeHeapRoutine(const Patch& patch, const HeapRoutineData& data) {
  const HeapHook& hook = patch.heap.value();
  // In the order of the roles.
  const std::array samplers = {tracer_heap_malloc,   tracer_heap_calloc,
                               tracer_heap_memalign, tracer_heap_posix_memalign,
                               tracer_heap_realloc,  tracer_heap_rust_realloc,
                               tracer_heap_free};
  const AllocatorFunction& function = hook.function;
  const bool samples = !hook.sees_all && function.role <= AllocatorRole::kFree;
  const HeapRoutineLabels* labels = tracer_heap_entry_only;
  if (function.is_part_of_allocator())
    labels = samples ? samplers[static_cast<size_t>(function.role)] : tracer_heap_every_call;

  const std::string undoing = UndoPrologue(hook.prologue, patch.form);
  HeapRoutine routine{{reinterpret_cast<const char*>(labels + 1), labels->end},
                      labels->entry - undoing.size()};
  routine.code.replace(routine.entry, undoing.size(), undoing);
  const std::string filled = std::string(BytesOf(data)) + (samples ? RandomIntervals() : "");
  routine.code.replace(0, filled.size(), filled);
  if (function.releases() || !function.is_part_of_allocator()) routine.trap_before = labels->before;
  if (function.is_part_of_allocator() && function.role != AllocatorRole::kFree)
    routine.trap_after = labels->after;
  return routine;
}

}  // namespace tracer
