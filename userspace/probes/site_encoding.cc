#include "probes/site_encoding.h"

#include <algorithm>
#include <map>

#include "bpf/shared_values.h"
#include "code/gate_sites.h"
#include "code/remap_sites.h"
#include "patch/stub_routines.h"
#include "x86/saved_registers.h"

namespace tracer {
namespace {

uint8_t OffsetInRegisters(Register reg) {
  return reg == Register::kNone ? uint8_t{REGISTER_NONE} : OffsetInSavedRegisters(reg);
}

void DescribeJump(const JumpRule& rule, call_site& site) {
  site.condition = rule.condition.value_or(CONDITION_ALWAYS);
  site.jump_target = EncodeOperand(rule.operand, rule.in_memory);
}

void DescribeEntry(const PlannedFunction& function, const EntrySite& entry, const CallCost& cost,
                   probe_site& site) {
  // The entry and the return share a site, but most hits of one in a loop are entries.
  if (function.uses_uretprobe() && !entry.repeats) site.cost_ns = cost.total_ns / 2;
  site.flags = SITE_IN_CALL_COST;
  if (function.on_split_stack) site.flags |= SITE_SPLIT_STACK;
  site.stack_offset = entry.stack_offset;
  site.call.call_cost_ns = cost.total_ns;
  site.call.roles = ROLE_ENTER;
  if (entry.repeats) site.call.roles |= ROLE_REPEATS;
  if (entry.late) site.call.roles |= ROLE_LATE;
  if (function.uses_uretprobe()) site.call.roles |= ROLE_HAS_URETPROBE;
  if (function.may_skip_frame) site.call.roles |= ROLE_MAY_SKIP_FRAME;
}

void DescribeExit(const PlannedExit& exit, call_site& site) {
  if (!exit.site.jump) {
    site.roles |= ROLE_RETURN;
    return;
  }
  site.roles |= ROLE_JUMP;
  DescribeJump(exit.site.jump->rule, site);
  if (exit.reaches_traced) site.roles |= ROLE_REACHES_TRACED;
}

EncodedSite SiteInFunction(const PlannedFunction& function, uint32_t id, uint64_t address,
                           uint32_t cost_ns) {
  return {
      {function.selected.module, address},
      {.kind = SITE_IN_FUNCTION,
       .function = id,
       .cost_ns = cost_ns,
       .call = {.every = std::holds_alternative<ExitsUnseen>(function.ending) ? 0 : function.every,
                .function_start = static_cast<int32_t>(function.range.start - address),
                .function_bytes = static_cast<uint32_t>(function.range.size())}}};
}

// The table compares sites by their bytes, so the union is zeroed whole before a member is set.
EncodedSite BlankSite(const Module& module, uint64_t address, site_kind kind) {
  return {{&module, address}, {.kind = static_cast<uint8_t>(kind), .call = {}}};
}

EncodedSite EncodeRemap(const Module& module, const RemapSite& remap) {
  EncodedSite encoded = BlankSite(module, remap.address, SITE_REMAP);
  encoded.site.remap.start_register = OffsetInRegisters(remap.start);
  encoded.site.remap.length_register = OffsetInRegisters(remap.length);
  return encoded;
}

EncodedSite EncodeGate(const Module& module, const GateSite& gate, site_kind kind) {
  EncodedSite encoded = BlankSite(module, gate.address, kind);
  encoded.site.gate.operand = EncodeOperand(gate.operand, gate.in_memory);
  return encoded;
}

}  // namespace

site_operand EncodeOperand(const MemoryOperand& operand, bool in_memory) {
  return {.displacement = static_cast<int32_t>(operand.displacement),
          .base = OffsetInRegisters(operand.base),
          .index = OffsetInRegisters(operand.index),
          .scale = operand.scale,
          .in_memory = static_cast<uint8_t>(in_memory)};
}

std::vector<EncodedSite> EncodeFunction(const PlannedFunction& function, uint32_t id,
                                        const HitCosts& costs) {
  const auto site_at = [&](uint64_t address, bool emulated) {
    return SiteInFunction(function, id, address, costs.OfHit(emulated));
  };
  std::vector<EncodedSite> entries;
  for (const std::optional<EntrySite>& entry :
       {function.entry_in_new_segment, std::optional(function.entry)}) {
    if (!entry) continue;
    entries.push_back(site_at(entry->address, entry->emulated));
    DescribeEntry(function, *entry, costs.OfCall(function), entries.back().site);
  }

  const ExitsByProbes& probed = function.probed_exits();
  std::vector<EncodedSite> sites;
  for (const CodeAddress& place : probed.return_sites) {
    sites.push_back(
        {place, {.kind = SITE_AFTER_CALL, .function = id, .cost_ns = costs.OfHit(false)}});
  }
  // The kernel keeps no order among probes on one instruction, so those of a function share a site.
  std::map<uint64_t, EncodedSite> within;
  const auto site_on = [&](uint64_t address, bool emulated) -> probe_site& {
    for (EncodedSite& entry : entries) {
      if (address == entry.place.address) return entry.site;
    }
    return within.try_emplace(address, site_at(address, emulated)).first->second.site;
  };
  for (const PlannedExit& exit : probed.exits) {
    probe_site& site = site_on(exit.site.address, exit.site.emulated);
    DescribeExit(exit, site.call);
    if (LeavesOnlyByRet(function)) site.flags |= SITE_IN_CALL_COST;
  }
  for (size_t i = 0; probed.paths && i < probed.paths->sites().size(); ++i) {
    const Instruction& branch = probed.paths->graph().At(probed.paths->sites()[i]);
    probe_site& site = site_on(branch.address, branch.handling == ProbeHandling::kEmulated);
    site.call.path_site = i + 1;
    DescribeJump(RuleOf(branch), site.call);
  }
  for (const auto& [address, site] : within) sites.push_back(site);
  sites.insert(sites.end(), entries.begin(), entries.end());
  for (auto& [place, site] : sites) {
    if (place.module->IsGo()) site.flags |= SITE_IN_GO;
  }
  return sites;
}

EncodedSite EncodeHook(const PlannedFunction& function, uint32_t id, const Module& module,
                       const Hook& hook, const HitCosts& costs) {
  static_assert(TRAP_STACK_BYTES == kHookFrameBytes + sizeof(uint64_t));
  EncodedSite encoded = SiteInFunction(function, id, hook.address, costs.OfHit(true));
  probe_site& site = encoded.site;
  if (hook.kind == Hook::Kind::kAfterCall) {
    encoded = BlankSite(module, hook.address, SITE_AFTER_CALL);
    site.function = id;
    site.stack_offset = hook.stack_offset;
    site.cost_ns = costs.OfHit(true);
  } else if (hook.kind == Hook::Kind::kEntry) {
    DescribeEntry(function, function.entry, costs.OfCall(function), site);
  } else {
    DescribeExit(*std::ranges::find(function.probed_exits().exits, hook.address,
                                    [](const PlannedExit& exit) { return exit.site.address; }),
                 site.call);
    if (LeavesOnlyByRet(function)) site.flags |= SITE_IN_CALL_COST;
  }
  if (hook.kind == Hook::Kind::kTailJump) {
    site.call.condition = CONDITION_ALWAYS;
    if (site.call.jump_target.base == OffsetInRegisters(Register::kRsp))
      site.call.jump_target.displacement += TRAP_STACK_BYTES;
  }
  site.flags |= SITE_IS_HOOK;
  return encoded;
}

std::vector<EncodedSite> EncodeStackMove(const PlannedStackMove& planned, const HitCosts& costs) {
  const StackMove& move = planned.move;
  std::vector<EncodedSite> sites = {
      BlankSite(*planned.module, move.land_address, move.is_return ? SITE_AFTER_CALL : SITE_LAND)};
  sites[0].site.stack_offset = move.land_stack_offset;
  if (move.leave_address)
    sites.push_back(BlankSite(*planned.module, *move.leave_address, SITE_LEAVE_STACK));
  for (auto& [place, site] : sites) {
    site.function = NO_FUNCTION;
    if (planned.on_split_stack) site.flags |= SITE_SPLIT_STACK;
    site.cost_ns = costs.OfHit(false);
  }
  return sites;
}

EncodedSite EncodeEvent(const CodeAddress& place, uint32_t probe, uint32_t index,
                        const HitCosts& costs) {
  EncodedSite encoded = BlankSite(*place.module, place.address, SITE_EVENT);
  encoded.site.function = probe;
  encoded.site.cost_ns = costs.OfHit(true);
  encoded.site.event.layout = FIRST_EVENT_LAYOUT + index;
  return encoded;
}

std::vector<EncodedSite> EncodeGates(const Module& module, bool with_spawns) {
  std::vector<EncodedSite> sites;
  if (const std::optional<GateSite> gate = FindLoaderSite(module))
    sites.push_back(EncodeGate(module, *gate, SITE_LOADER));
  for (const RemapSite& remap : FindRemapSites(module)) sites.push_back(EncodeRemap(module, remap));
  if (!with_spawns) return sites;
  for (const GateSite& gate : FindSpawnSites(module))
    sites.push_back(EncodeGate(module, gate, gate.forks ? SITE_FORK : SITE_EXEC));
  return sites;
}

std::vector<EncodedSite> EncodeGatesOfSharedFile(const Module& module) {
  const AddressRange code = module.file().SpanOfCode();
  std::vector<EncodedSite> sites;
  for (const auto find : {FindRemapSites, FindRemapStubs}) {
    for (const RemapSite& remap : find(module)) {
      remap_site& site = sites.emplace_back(EncodeRemap(module, remap)).site.remap;
      site.code_start = static_cast<int32_t>(code.start - remap.address);
      site.code_bytes = static_cast<uint32_t>(code.size());
    }
  }
  return sites;
}

}  // namespace tracer
