#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "profile/incidents.h"

namespace tracer {

struct Trace {
  Profile profile;
  // Set if reading stopped at damage. The profile then contains what came before it.
  absl::Status damage;
};

// Gets the profile so far, and some calls. An error stops the reading.
using CallVisitor = std::function<absl::Status(const Profile&, absl::Span<const Call>)>;
// Likewise. Their stacks are in the table of that profile's samples.
using IncidentVisitor = std::function<absl::Status(const Profile&, Incidents)>;

// Reads a trace file up to its last whole chunk. Without a visitor no call is decoded.
absl::StatusOr<Trace> ReadTrace(const std::string& path, const CallVisitor& visit = nullptr,
                                const IncidentVisitor& visit_incidents = nullptr);

// For when part of a damaged trace would mislead.
absl::StatusOr<Profile> ReadWholeProfile(const std::string& path);

// By its first bytes.
bool IsTraceFile(const std::string& path);

}  // namespace tracer
