#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>

#include "probes/programs.h"
#include "record/arming.h"

namespace tracer {

// Gives each hold a thread of its own. A hold can wait for the target without bound, so it may
// outlive the recording.
class HoldThreads {
 public:
  // A hold's way to the recording. Use it only under a shared lock, and not once it `has_ended`.
  struct Access {
    Programs& programs;
    Armer& armer;
    Throttler& throttler;
    std::shared_mutex mutex;
    bool has_ended = false;
  };

  // All arguments must outlive it.
  HoldThreads(Programs& programs, Armer& armer, Throttler& throttler);
  HoldThreads(const HoldThreads&) = delete;
  HoldThreads& operator=(const HoldThreads&) = delete;
  ~HoldThreads();

  // Returns at once. If no thread can be started, it opens the gate and returns false.
  bool Start(const GateWait& waiting, std::function<void(Access&)> hold);

 private:
  const std::shared_ptr<Access> access_;
};

}  // namespace tracer
