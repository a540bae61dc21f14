#pragma once

#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "probes/programs.h"
#include "record/process_armer.h"

namespace tracer {

// Takes hold of threads that are about to map over their code, and lets each go on once its copy
// is free of breakpoints: see target/code_copies.h. It listens on a thread of its own, since it
// must also answer while probes are being armed or the trace is being written.
class RemapWatch {
 public:
  // All arguments must outlive it.
  static absl::StatusOr<std::unique_ptr<RemapWatch>> Start(Programs& programs, ArmingThread& arming,
                                                           Warnings& warnings);

  RemapWatch(Programs& programs, ArmingThread& arming, Warnings& warnings, Pipe stop);
  RemapWatch(const RemapWatch&) = delete;
  RemapWatch& operator=(const RemapWatch&) = delete;
  // Waits for the holds that are under way, which last a few seconds at most.
  ~RemapWatch();

 private:
  void Listen();
  void Answer(const GateWait& remap);
  void HoldAndClean(const GateWait& remap);
  void NoteReplaced(pid_t pid, const AddressRange& range);
  void WarnOfBreakpointsInCopy(pid_t pid, absl::string_view why);

  Programs& programs_;
  ArmingThread& arming_;
  Warnings& warnings_;
  Pipe stop_;
  // The listener's. Each has a thread, since only the end of that lets go without harm.
  std::vector<std::future<void>> holds_;
  std::jthread listener_;
};

}  // namespace tracer
