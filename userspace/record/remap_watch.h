#pragma once

#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "probes/programs.h"
#include "record/arming.h"
#include "record/hold_threads.h"

namespace tracer {

// Takes hold of threads that are about to map over their code, and lets each go on once its copy
// is free of breakpoints: see target/code_copies.h. It listens on a thread of its own, since it
// must also answer while probes are being armed or the trace is being written.
class RemapWatch {
 public:
  static absl::StatusOr<std::unique_ptr<RemapWatch>> Start(Programs& programs, Armer& armer,
                                                           HoldThreads& holds);

  RemapWatch(Programs& programs, Armer& armer, HoldThreads& holds, Pipe stop);
  RemapWatch(const RemapWatch&) = delete;
  RemapWatch& operator=(const RemapWatch&) = delete;
  ~RemapWatch();

 private:
  void Listen();
  void Answer(const GateWait& remap);

  Programs& programs_;
  Armer& armer_;
  HoldThreads& holds_;
  Pipe stop_;
  std::jthread listener_;
};

}  // namespace tracer
