#include "patch/stub_routines.h"

#include "binary/bytes.h"

// A mark is a stack address, with the function's slot from bit 47 on. Bit 0 says that the call has
// left by a tail jump. The marks lie after the filter, in 4096 buckets of eight.
asm(R"(
  .pushsection .rodata
  .irp name, routines, entry, return, tail_jump, after_call, trap, end
  .hidden tracer_stub_\name; .globl tracer_stub_\name
  .endr

  # Saves what it uses, and sets:
  #   rsi  the slot                  r9   the function's period
  #   rdi  the stack address         r8   its count in the filter
  #   rdx  its bucket                rcx  its mark, or 0
  .macro tracer_find_mark
  pushfq
  .irp register, rax, rcx, rdx, rsi, rdi, r8, r9
  push %\register
  .endr
  mov 64+16(%rsp), %esi
  mov 64+24(%rsp), %rdi
  lea 64+160(%rsp,%rdi), %rdi
  mov .Ltracer_periods(%rip), %r9
  lea (%r9,%rsi,4), %r9
  movzwl %di, %r8d
  add .Ltracer_marks(%rip), %r8
  movabs $0x9e3779b97f4a7c15, %rdx
  imul %rdi, %rdx
  shr $52, %rdx
  shl $6, %rdx
  add .Ltracer_marks(%rip), %rdx
  add $17*4096, %rdx
  lea 64(%rdx), %rcx
1:sub $8, %rcx
  mov (%rcx), %rax
  xor %rdi, %rax
  shl $17, %rax
  shr $18, %rax
  jz 2f
  cmp %rdx, %rcx
  jne 1b
  xor %ecx, %ecx
2:
  .endm

  .macro tracer_restore
  .irp register, r9, r8, rdi, rsi, rdx, rcx, rax
  pop %\register
  .endr
  popfq
  .endm

  # Leaves the mark in rax.
  .macro tracer_remove_mark
  mov (%rcx), %rax
  movq $0, (%rcx)
  lock decl (%r8)
  .endm

tracer_stub_routines:
.Ltracer_periods: .quad 0
.Ltracer_cells: .quad 0
.Ltracer_marks: .quad 0

tracer_stub_entry:
  tracer_find_mark
  # Without a breakpoint on the trap, the tracer is gone.
  cmpb $0xcc, tracer_stub_trap(%rip)
  je 1f
  movl $0, (%r9)
  jmp .Ltracer_pass
1:mov %rsi, %rax
  shl $47, %rax
  or %rax, %rdi
  shl $4, %rsi
  add .Ltracer_cells(%rip), %rsi
  mov (%r9), %eax
  mov %eax, 8(%rsi)
  # A mark that is there is of a call that jumped here, or is over.
  jrcxz 1f
  mov %rdi, (%rcx)
  jmp .Ltracer_report
1:lea 64(%rdx), %rcx
2:sub $8, %rcx
  xor %eax, %eax
  lock cmpxchg %rdi, (%rcx)
  je 3f
  cmp %rdx, %rcx
  jne 2b
  # The bucket is full. Where all calls are timed, exits do without a mark.
  cmpl $1, (%r9)
  je 3f
  lock incq (%rsi)
  jmp .Ltracer_pass
3:lock incl (%r8)
  jmp .Ltracer_report

tracer_stub_tail_jump:
  tracer_find_mark
  test %rcx, %rcx
  jz .Ltracer_unmarked
  btsq $0, (%rcx)
  jnc .Ltracer_report
  # This call is untimed. If its own function left the mark, that call ended unseen.
  mov (%rcx), %rax
  shr $47, %rax
  cmp %eax, %esi
  jne .Ltracer_pass
  tracer_remove_mark
  jmp .Ltracer_pass

tracer_stub_return:
  tracer_find_mark
  test %rcx, %rcx
  jz .Ltracer_unmarked
  tracer_remove_mark
  test $1, %al
  jz .Ltracer_report
  shr $47, %rax
  cmp %eax, %esi
  jne .Ltracer_report
  jmp .Ltracer_pass

tracer_stub_after_call:
  tracer_find_mark
  jrcxz .Ltracer_unmarked
  tracer_remove_mark
  jmp .Ltracer_report

.Ltracer_unmarked:
  cmpl $1, (%r9)
  je .Ltracer_report
.Ltracer_pass:
  tracer_restore
  ret
.Ltracer_report:
  tracer_restore
tracer_stub_trap:
  nop
  ret
tracer_stub_end:
  .popsection
)");

extern "C" const char tracer_stub_routines[], tracer_stub_entry[], tracer_stub_return[],
    tracer_stub_tail_jump[], tracer_stub_after_call[], tracer_stub_trap[], tracer_stub_end[];

namespace tracer {
namespace {

static_assert(sizeof(StubCell) == 16 && kHookFrameBytes + sizeof(uint64_t) == 160 &&
                  kMarksBytes == 17 * 4096 + 4096 * 64,
              "the assembly has these numbers too");

uint64_t OffsetOfLabel(const char* label) {
  return reinterpret_cast<uintptr_t>(label) - reinterpret_cast<uintptr_t>(tracer_stub_routines);
}

}  // namespace

std::string StubRoutines(const StubData& data) {
  std::string code(tracer_stub_routines, OffsetOfLabel(tracer_stub_end));
  return code.replace(0, sizeof(data), std::string(BytesOf(data)));
}

uint64_t OffsetOfRoutine(Hook::Kind kind) {
  switch (kind) {
    case Hook::Kind::kEntry:
      return OffsetOfLabel(tracer_stub_entry);
    case Hook::Kind::kReturn:
      return OffsetOfLabel(tracer_stub_return);
    case Hook::Kind::kTailJump:
      return OffsetOfLabel(tracer_stub_tail_jump);
    case Hook::Kind::kAfterCall:
      break;
  }
  return OffsetOfLabel(tracer_stub_after_call);
}

uint64_t OffsetOfTrap() { return OffsetOfLabel(tracer_stub_trap); }

}  // namespace tracer
