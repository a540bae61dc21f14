// The code that a target's thread runs while it makes system calls for us.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace tracer {

// We stop the thread after each system call. Should we die, it runs on into the rest, which closes
// `fd`, restores the signal mask and the registers, and goes on as if nothing had happened.
struct Errand {
  std::string code;
  uint64_t after_call = 0;  // The address at which the system call returns.
  uint64_t name = 0;        // That of a copy of the name.
};

struct SavedThread {
  user_regs_struct registers{};
  uint64_t signal_mask = 0;
};

// Its size depends on nothing but the name.
Errand WriteErrand(uint64_t address, const SavedThread& saved, int fd, absl::string_view name);

struct SystemCall {
  uint32_t number = 0;
  std::array<uint64_t, 6> arguments{};
};

// With these, the errand at `address` makes that call.
user_regs_struct RegistersForCall(user_regs_struct registers, uint64_t address,
                                  const SystemCall& call);

// A thread that stopped within a system call that succeeds will get these.
user_regs_struct AfterSuccess(user_regs_struct registers);

}  // namespace tracer
