// What this kernel lets this user do, found out by trying.
#pragma once

#include "absl/status/statusor.h"
#include "plan/planner.h"
#include "probes/links.h"

namespace tracer {

// A probe program that does nothing, for links of that kind. Sets errno if it fails.
UniqueFd LoadEmptyProgram(LinkKind kind);

// Whether programs like ours may be loaded at all.
absl::Status CheckPrivileges();

absl::Status CheckKernelTypes();

// A system may forbid these two kinds of perf event to a user who can load programs.
absl::Status CheckPerfEventProbes();
absl::Status CheckClockSamples();

// The cheapest kind that works. Needs privileges.
absl::StatusOr<LinkKind> BestLinkKind();

constexpr absl::string_view kCostOfPerfEvents =
    "probes are perf events here, which take 0.1 s each to remove: at most 500 are placed in a "
    "process, and they go in the background after the end; Linux 6.10 or later lifts this";

// What a plan must keep to with these links. `max_sites` overrules the usual limit.
PlanLimits LimitsFor(LinkKind kind, std::optional<uint32_t> max_sites);

// Keeps libbpf's log off the terminal, unless TRACER_BPF_LOG is set.
void SilenceLibbpf();

}  // namespace tracer
