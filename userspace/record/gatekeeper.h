#pragma once

#include <memory>
#include <shared_mutex>

#include "bpf/shared.h"
#include "probes/programs.h"
#include "record/arming.h"

namespace tracer {

// Takes hold of the threads that wait at gates, and lets each go on once its new code is armed.
class Gatekeeper {
 public:
  Gatekeeper(Programs& programs, Armer& armer, Throttler& throttler);
  Gatekeeper(const Gatekeeper&) = delete;
  Gatekeeper& operator=(const Gatekeeper&) = delete;

  // Threads that are still held are let go unarmed.
  ~Gatekeeper();

  // Returns at once; each hold has a thread of its own.
  void Answer(const notice& waiting);

 private:
  // A hold can wait for the target without bound, so it may outlive all this.
  struct Access {
    std::shared_mutex mutex;
    Programs* programs = nullptr;
    Armer* armer = nullptr;
    Throttler* throttler = nullptr;
  };

  static void Hold(const std::shared_ptr<Access>& access, notice waiting);

  std::shared_ptr<Access> access_;
};

}  // namespace tracer
