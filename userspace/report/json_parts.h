// Members that the JSON of several views has.
#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "profile/profile.h"
#include "profile/quality.h"

namespace tracer {

inline Json QualityAsJson(const Time& time) { return std::string(NameOf(time.quality)); }

inline void AddWaits(const Profile& profile, const std::optional<Pauses>& waits,
                     const std::string& prefix, Json& out) {
  const bool is_split = waits && profile.run.splits_waiting;
  out[prefix + "waiting_ns"] = waits ? Json(waits->waiting_ns()) : Json();
  out[prefix + "blocked_ns"] = is_split ? Json(waits->blocked_ns) : Json();
  out[prefix + "runnable_ns"] = is_split ? Json(waits->runnable_ns) : Json();
}

}  // namespace tracer
