#pragma once

#include <memory>
#include <shared_mutex>
#include <thread>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "bpf/shared.h"
#include "probes/programs.h"
#include "record/arming.h"

namespace tracer {

// Takes hold of threads that are about to map over their code, and lets each go on once its copy
// is free of breakpoints: see target/code_copies.h. It listens on a thread of its own, since it
// must also answer while probes are being armed or the trace is being written.
class RemapWatch {
 public:
  static absl::StatusOr<std::unique_ptr<RemapWatch>> Start(Programs& programs, Armer& armer);

  RemapWatch(Programs& programs, Armer& armer, Pipe stop);
  RemapWatch(const RemapWatch&) = delete;
  RemapWatch& operator=(const RemapWatch&) = delete;
  ~RemapWatch();

 private:
  // A hold may outlive all this.
  struct Access {
    std::shared_mutex mutex;
    Programs* programs = nullptr;
    Armer* armer = nullptr;
  };

  void Listen();
  void Answer(const remap_notice& remap);
  static void Hold(const std::shared_ptr<Access>& access, remap_notice remap);

  std::shared_ptr<Access> access_ = std::make_shared<Access>();
  Pipe stop_;
  std::jthread listener_;
};

}  // namespace tracer
