#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/mutex.h"
#include "binary/elf_file.h"
#include "probes/kernel_map.h"

struct code_ranges;
struct trace_control;
struct traced_process;

namespace tracer {

struct TracedProcess {
  pid_t pid = 0;
  uint64_t added_ns = 0;  // Tells it from an earlier process with its pid.
  uint32_t execs = 0;
  uint64_t family = 0;           // The `added_ns` of the ancestor that we added.
  uint64_t parent_added_ns = 0;  // 0 if we added it.
  uint64_t image_ns = 0;         // When its program was started or added. A child shares that.
  uint32_t late_changes = 0;     // How often it went on with code that may lack probes,
  uint64_t changed_ns = 0;       // and when it last did,
  uint32_t changed_execs = 0;    // after this many execs.

  bool RunsSameProgramAs(const TracedProcess& earlier) const {
    return added_ns == earlier.added_ns && execs == earlier.execs;
  }
};

// The processes in scope. The programs add children, and remove what exits. Thread-safe.
class ProcessTable {
 public:
  ProcessTable(KernelMap<pid_t, traced_process>& processes, KernelMap<pid_t, code_ranges>& code,
               trace_control& control)
      : processes_(processes), code_(code), control_(control) {}

  absl::Status Add(pid_t pid);
  void Remove(pid_t pid);
  bool empty() const;
  std::optional<TracedProcess> Find(pid_t pid) const;
  std::vector<TracedProcess> All() const;

  // Until its next exec. Without kernel probes on functions, its children miss no call while they
  // wait to be armed.
  void NoteArmament(pid_t pid, bool has_probed_functions, bool has_stubs);
  bool HasProbedFunctions(pid_t pid) const;

  // A thread that maps something over these waits at a gate. Give none once the process is gone.
  void SetCodeRanges(pid_t pid, std::vector<AddressRange> ranges);
  // The gate knows the ranges only roughly.
  bool MayHaveCodeWithin(pid_t pid, const AddressRange& range) const;

  // The programs note when anyone but us signals the launched command.
  void SetCommand(pid_t pid);
  uint64_t CommandSignalledNs(int signal) const;

 private:
  KernelMap<pid_t, traced_process>& processes_;
  KernelMap<pid_t, code_ranges>& code_;
  trace_control& control_;
  mutable Mutex mutex_;
  absl::flat_hash_map<pid_t, std::vector<AddressRange>> exact_ranges_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tracer
