#include "record/hold_threads.h"

#include <mutex>
#include <thread>

namespace tracer {

HoldThreads::HoldThreads(Programs& programs, Armer& armer, Throttler& throttler)
    : access_(new Access{programs, armer, throttler}) {}

HoldThreads::~HoldThreads() {
  const std::lock_guard lock(access_->mutex);
  access_->has_ended = true;
}

bool HoldThreads::Start(const GateWait& waiting, std::function<void(Access&)> hold) {
  try {
    std::thread([access = access_, hold = std::move(hold)] { hold(*access); }).detach();
    return true;
  } catch (const std::system_error&) {
    access_->programs.gates().OpenUnheld(waiting);
    return false;
  }
}

}  // namespace tracer
