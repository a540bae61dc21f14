// Between samples, with their stacks, and their part of an update.
#pragma once

#include "absl/status/statusor.h"
#include "profile/profile.h"
#include "trace.pb.h"

namespace tracer {

void EncodeSamples(const ClockSamples& samples, wire::ClockSamples& out);
// Adds them to those of the profile, which must define all that they refer to. Returns the id
// that each of their stacks has there.
absl::StatusOr<std::vector<StackId>> DecodeSamples(const wire::ClockSamples& in, Profile& profile);

}  // namespace tracer
