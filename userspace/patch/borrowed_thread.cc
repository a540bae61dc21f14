#include "patch/borrowed_thread.h"

#include <sys/syscall.h>

#include <csignal>
#include <tuple>

#include "patch/machine_code.h"

namespace tracer {

// No instruction here changes a flag or touches the stack.
Errand WriteErrand(uint64_t address, const SavedThread& saved, int fd, absl::string_view name) {
  constexpr uint64_t kInstructionBytes = 146;
  const uint64_t data = address + kInstructionBytes;
  const user_regs_struct& was = saved.registers;
  MachineCode code(address);
  // The number is not in rax, which the end of an exec would overwrite.
  code.Put({0x44, 0x89, 0xd8, 0x0f, 0x05});  // mov eax, r11d; syscall
  const uint64_t after_call = code.here();

  code.Put32({0xb8}, SYS_close);  // mov eax
  code.Put32({0xbf}, fd);         // mov edi
  code.Put({0x0f, 0x05});
  code.Put32({0xb8}, SYS_rt_sigprocmask);
  code.Put32({0xbf}, SIG_SETMASK);
  code.PutRelative({0x48, 0x8d, 0x35}, data);           // lea rsi
  code.Put32({0xba}, 0);                                // mov edx
  code.Put32({0x41, 0xba}, sizeof(saved.signal_mask));  // mov r10d
  code.Put({0x0f, 0x05});

  code.Put64({0x48, 0xb8}, was.rax);
  code.Put64({0x48, 0xb9}, was.rcx);
  code.Put64({0x48, 0xba}, was.rdx);
  code.Put64({0x48, 0xbe}, was.rsi);
  code.Put64({0x48, 0xbf}, was.rdi);
  code.Put64({0x49, 0xb8}, was.r8);
  code.Put64({0x49, 0xb9}, was.r9);
  code.Put64({0x49, 0xba}, was.r10);
  code.Put64({0x49, 0xbb}, was.r11);
  code.PutRelative({0x3e, 0xff, 0x25}, data + sizeof(uint64_t));  // notrack jmp [...]

  code.Put(std::string(data - code.here(), '\0'));
  code.Put64({}, saved.signal_mask);
  code.Put64({}, was.rip);
  const uint64_t copy_of_name = code.here();
  code.Put(name);
  code.Put({0});
  return {code.bytes(), after_call, copy_of_name};
}

user_regs_struct RegistersForCall(user_regs_struct registers, uint64_t address,
                                  const SystemCall& call) {
  registers.rip = address;
  registers.orig_rax = UINT64_MAX;  // There is nothing to restart.
  registers.r11 = call.number;
  std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
      std::tuple_cat(call.arguments);
  return registers;
}

user_regs_struct AfterSuccess(user_regs_struct registers) {
  registers.rax = 0;
  return registers;
}

}  // namespace tracer
