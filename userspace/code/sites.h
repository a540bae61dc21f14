// The instructions at which probes can see a function begin and end.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "binary/module.h"
#include "code/call_graph.h"
#include "code/function_body.h"

namespace tracer {

struct EntrySite {
  uint64_t address = 0;
  uint32_t stack_offset = 0;  // How far SP is below the return address there.
  bool emulated = false;
  bool repeats = false;    // A loop may pass it again during the same call.
  bool late = false;       // It follows instructions that may take noticeable time.
  bool has_floats = true;  // The floating-point arguments are still as they were passed.
};

struct EntrySites {
  EntrySite cheapest;
  // The cheapest at which SP still points at the return address, as a uretprobe needs.
  std::optional<EntrySite> for_uretprobe;
  // With a split stack, where a call begins in a new segment, if that is not `cheapest` too.
  std::optional<EntrySite> in_new_segment;
  std::optional<EntrySite> earliest;  // Except with a split stack.
};

// Fails, with the reason, if no instruction that starts every call can be probed.
absl::StatusOr<EntrySites> FindEntrySites(const Module& module, const FunctionBody& body);

// A jump goes to the address that `operand` forms, or to the one stored there. RIP is the jump's
// own address.
struct JumpRule {
  MemoryOperand operand;
  bool in_memory = false;
  std::optional<uint8_t> condition;
};

// What is no jump goes on to the next instruction.
JumpRule RuleOf(const Instruction& jump);

struct TailJump {
  JumpRule rule;
  Destination destination;
  bool returns = false;  // It is a conditional jump to a return thunk.
};

struct ExitSite {
  uint64_t address = 0;
  bool emulated = false;
  std::optional<TailJump> jump;  // Otherwise a `ret`.
};

// Fails, with the reason, if one of the exits cannot be probed.
absl::StatusOr<std::vector<ExitSite>> FindExitSites(const Module& module, const FunctionBody& body);

}  // namespace tracer
