#include "probes/site_encoding.h"

#include <sys/reg.h>

#include <algorithm>
#include <array>
#include <map>

#include "code/gate_sites.h"
#include "code/remap_sites.h"

namespace tracer {
namespace {

// struct pt_regs has the layout that ptrace shows.
uint8_t OffsetInRegisters(Register reg) {
  constexpr std::array kWords = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8,
                                 R9,  R10, R11, R12, R13, R14, R15, RIP};
  if (reg == Register::kNone) return REGISTER_NONE;
  return kWords[static_cast<size_t>(reg)] * sizeof(uint64_t);
}

void DescribeOperand(const MemoryOperand& operand, bool in_memory, probe_site& site) {
  site.displacement = static_cast<int32_t>(operand.displacement);
  site.base = OffsetInRegisters(operand.base);
  site.index = OffsetInRegisters(operand.index);
  site.scale = operand.scale;
  if (in_memory) site.flags |= SITE_OPERAND_IN_MEMORY;
}

void DescribeJump(const JumpRule& rule, probe_site& site) {
  site.condition = rule.condition.value_or(CONDITION_ALWAYS);
  DescribeOperand(rule.operand, rule.in_memory, site);
}

void DescribeEntry(const PlannedFunction& function, const EntrySite& entry, const CallCost& cost,
                   probe_site& site) {
  // The entry and the return share a site, but most hits of one in a loop are entries.
  if (function.uses_uretprobe && !entry.repeats) site.cost_ns = cost.total_ns / 2;
  site.call_cost_ns = cost.total_ns;
  site.actions = SITE_ENTER;
  site.flags = SITE_IN_CALL_COST;
  site.stack_offset = entry.stack_offset;
  if (entry.repeats) site.flags |= SITE_REPEATS;
  if (entry.late) site.flags |= SITE_LATE;
  if (function.uses_uretprobe) site.flags |= SITE_HAS_URETPROBE;
  if (function.may_skip_frame) site.flags |= SITE_MAY_SKIP_FRAME;
  if (function.on_split_stack) site.flags |= SITE_SPLIT_STACK;
}

void DescribeExit(const PlannedExit& exit, probe_site& site) {
  if (!exit.site.jump) {
    site.actions |= SITE_RETURN;
    return;
  }
  site.actions |= SITE_JUMP;
  DescribeJump(exit.site.jump->rule, site);
  if (exit.reaches_traced) site.flags |= SITE_REACHES_TRACED;
}

EncodedSite EncodeRemap(const Module& module, const RemapSite& remap) {
  return {{&module, remap.address},
          {.base = OffsetInRegisters(remap.start),
           .index = OffsetInRegisters(remap.length),
           .actions = SITE_REMAP}};
}

}  // namespace

std::vector<EncodedSite> EncodeFunction(const PlannedFunction& function, uint32_t id,
                                        const HitCosts& costs) {
  const auto site_at = [&](uint64_t address, bool emulated) {
    return EncodedSite{{function.selected.module, address},
                       {.function = id,
                        .every = function.count_only ? 0 : function.every,
                        .function_start = static_cast<int32_t>(function.range.start - address),
                        .function_bytes = static_cast<uint32_t>(function.range.size()),
                        .cost_ns = costs.OfHit(emulated)}};
  };
  std::vector<EncodedSite> entries;
  for (const std::optional<EntrySite>& entry :
       {function.entry_in_new_segment, std::optional(function.entry)}) {
    if (!entry) continue;
    entries.push_back(site_at(entry->address, entry->emulated));
    DescribeEntry(function, *entry, costs.OfCall(function), entries.back().site);
  }

  std::vector<EncodedSite> sites;
  for (const CodeAddress& place : function.return_sites) {
    sites.push_back(
        {place, {.function = id, .cost_ns = costs.OfHit(false), .actions = SITE_AFTER_CALL}});
  }
  // The kernel keeps no order among probes on one instruction, so those of a function share a site.
  std::map<uint64_t, EncodedSite> within;
  const auto site_on = [&](uint64_t address, bool emulated) -> probe_site& {
    for (EncodedSite& entry : entries) {
      if (address == entry.place.address) return entry.site;
    }
    return within.try_emplace(address, site_at(address, emulated)).first->second.site;
  };
  for (const PlannedExit& exit : function.exits) {
    probe_site& site = site_on(exit.site.address, exit.site.emulated);
    DescribeExit(exit, site);
    if (LeavesOnlyByRet(function)) site.flags |= SITE_IN_CALL_COST;
  }
  for (size_t i = 0; function.paths && i < function.paths->sites().size(); ++i) {
    const Instruction& branch = function.paths->graph().At(function.paths->sites()[i]);
    probe_site& site = site_on(branch.address, branch.handling == ProbeHandling::kEmulated);
    site.path_site = i + 1;
    DescribeJump(RuleOf(branch), site);
  }
  for (const auto& [address, site] : within) sites.push_back(site);
  sites.insert(sites.end(), entries.begin(), entries.end());
  for (auto& [place, site] : sites) {
    if (place.module->IsGo()) site.flags |= SITE_IN_GO;
  }
  return sites;
}

std::vector<EncodedSite> EncodeStackMove(const PlannedStackMove& planned, const HitCosts& costs) {
  std::vector<EncodedSite> sites = {
      {{planned.module, planned.move.land_address},
       {.stack_offset = planned.move.land_stack_offset, .actions = SITE_LAND}}};
  if (planned.move.is_return) sites[0].site.actions = SITE_AFTER_CALL;
  if (planned.move.leave_address) {
    sites.push_back({{planned.module, *planned.move.leave_address}, {.actions = SITE_LEAVE_STACK}});
  }
  for (auto& [place, site] : sites) {
    site.function = NO_FUNCTION;
    if (planned.on_split_stack) site.flags |= SITE_SPLIT_STACK;
    site.cost_ns = costs.OfHit(false);
  }
  return sites;
}

std::vector<EncodedSite> EncodeGates(const Module& module, bool with_spawns) {
  std::vector<EncodedSite> sites;
  const auto add = [&](const GateSite& gate, uint16_t action) {
    sites.push_back(
        {{&module, gate.address},
         {.actions = action, .flags = static_cast<uint16_t>(gate.forks ? SITE_FORKS : 0)}});
    DescribeOperand(gate.operand, gate.in_memory, sites.back().site);
  };
  if (const std::optional<GateSite> gate = FindLoaderSite(module)) add(*gate, SITE_LOADER);
  for (const RemapSite& remap : FindRemapSites(module)) sites.push_back(EncodeRemap(module, remap));
  if (!with_spawns) return sites;
  for (const GateSite& gate : FindSpawnSites(module)) add(gate, SITE_SPAWN);
  return sites;
}

std::vector<EncodedSite> EncodeGatesOfSharedFile(const Module& module) {
  AddressRange code{UINT64_MAX, 0};
  for (const ElfFile::LoadedPages& pages : module.file().Pages()) {
    if (pages.is_code)
      code = {std::min(code.start, pages.range.start), std::max(code.end, pages.range.end)};
  }
  std::vector<EncodedSite> sites;
  for (const auto find : {FindRemapSites, FindRemapStubs}) {
    for (const RemapSite& remap : find(module)) {
      probe_site& site = sites.emplace_back(EncodeRemap(module, remap)).site;
      site.function_start = static_cast<int32_t>(code.start - remap.address);
      site.function_bytes = static_cast<uint32_t>(code.size());
    }
  }
  return sites;
}

}  // namespace tracer
