// From a plan to the site descriptions that the BPF programs read.
#pragma once

#include <cstdint>
#include <vector>

#include "bpf/shared.h"
#include "plan/probe_plan.h"
#include "probes/hit_costs.h"

namespace tracer {

struct EncodedSite {
  CodeAddress place;
  probe_site site{};
};

site_operand EncodeOperand(const MemoryOperand& operand, bool in_memory);

// The entry comes last, so that no call can begin before its exits are armed.
std::vector<EncodedSite> EncodeFunction(const PlannedFunction& function, uint32_t id,
                                        const HitCosts& costs = {});

// For a function with patches, one of which may be in `module`.
EncodedSite EncodeHook(const PlannedFunction& function, uint32_t id, const Module& module,
                       const Hook& hook, const HitCosts& costs);

std::vector<EncodedSite> EncodeStackMove(const PlannedStackMove& planned, const HitCosts& costs);

// `index` tells this site of a USDT probe from all others.
EncodedSite EncodeEvent(const CodeAddress& place, uint32_t probe, uint32_t index,
                        const HitCosts& costs);

std::vector<EncodedSite> EncodeGates(const Module& module, bool with_spawns);

// For a file that is probed in every process, where no other file gets a probe.
std::vector<EncodedSite> EncodeGatesOfSharedFile(const Module& module);

}  // namespace tracer
