#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "profile/profile.h"

struct call_context;
struct trace_control;

namespace tracer {

// The programs' id of a context. It is not the profile's, as their table has holes where threads
// raced.
using KernelContextId = uint32_t;

// The calling contexts that the programs have seen, with their running counters.
class ContextTable {
 public:
  // The ids below the first are parents only.
  static constexpr KernelContextId kRoot = 0;
  static constexpr KernelContextId kOverflow = 1;
  static constexpr KernelContextId kFirst = 2;

  struct Entry {
    KernelContextId parent = kRoot;
    FunctionId function = 0;
    FunctionId caller = kNoFunction;
    bool recursive = false;
    std::optional<KernelContextId> folds_into;
  };

  ContextTable(absl::Span<const call_context> contexts, const trace_control& control)
      : contexts_(contexts), control_(control) {}

  KernelContextId end() const;
  // False for a hole, and for the calls that calibration made.
  bool IsInUse(KernelContextId id) const;
  Entry EntryOf(KernelContextId id) const;

  // All that the programs have added up for it. Of the times, that is what no record has told.
  ContextTally CountedFor(KernelContextId id) const;

 private:
  const absl::Span<const call_context> contexts_;
  const trace_control& control_;
};

}  // namespace tracer
