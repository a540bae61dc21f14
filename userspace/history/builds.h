// What a history keeps of the code that a run was of.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "code/fingerprint.h"
#include "profile/profile.h"

namespace tracer {

struct EncodedBuilds {
  std::string json;
  std::vector<std::string> missing;  // Modules that are gone or were rebuilt since the run.
};

// Of the modules that had probes.
EncodedBuilds EncodeBuilds(const Profile& profile);

absl::StatusOr<std::vector<BuildFingerprints>> DecodeBuilds(absl::string_view json);

}  // namespace tracer
