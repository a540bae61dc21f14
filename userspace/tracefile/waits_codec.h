// Between waits and the other incidents, and their parts of an update.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "profile/incidents.h"
#include "trace.pb.h"

namespace tracer {

// Stacks are given as rows of the update's own table.
void EncodeWaitTotals(const WaitTotals& totals, wire::WaitTotals& out);
void EncodeIncidents(const Incidents& incidents, wire::Incidents& out);

// `stacks` says what each of those rows has become.
absl::Status DecodeWaitTotals(const wire::WaitTotals& in, absl::Span<const StackId> stacks,
                              WaitTotals& totals);
absl::StatusOr<Incidents> DecodeIncidents(const wire::Incidents& in,
                                          absl::Span<const StackId> stacks, const Profile& profile);

}  // namespace tracer
