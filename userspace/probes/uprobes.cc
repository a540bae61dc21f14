#include "probes/uprobes.h"

#include <algorithm>

#include "base/files.h"
#include "base/status.h"
#include "probes/calibration.h"
#include "probes/site_encoding.h"

namespace tracer {
namespace {

// By descriptor, so that the probes go into the very file that was decoded.
std::string PathOfModule(const LinkTarget& target, const Module& module) {
  const auto file = target.files.find(&module);
  return PathOfDescriptor(file == target.files.end() ? module.file().fd() : file->second->get());
}

}  // namespace

Uprobes::Uprobes(Programs& programs)
    : programs_(programs), holders_(programs.options().links, programs.handlers().OfProbes()) {}

absl::Status Uprobes::Calibrate() {
  ASSIGN_OR_RETURN(costs_, MeasureHitCosts(programs_, *this));
  return absl::OkStatus();
}

CallCost Uprobes::CostOf(const PlannedFunction& function) const { return costs_.OfCall(function); }

absl::StatusOr<SiteList> Uprobes::Define(const PlannedFunction& function, FunctionId id) {
  return programs_.sites().Define(EncodeFunction(function, id, costs_));
}

absl::StatusOr<SiteList> Uprobes::Define(const PlannedStackMove& move) {
  return programs_.sites().Define(EncodeStackMove(move, costs_));
}

absl::StatusOr<SiteList> Uprobes::DefineEvent(const PlannedEvent& event, FunctionId probe,
                                              uint32_t index) {
  programs_.value_layouts().DefineForEvents(index, event.signature);
  return programs_.sites().Define({EncodeEvent(event.place, probe, index, costs_)});
}

absl::StatusOr<SiteList> Uprobes::DefineGates(const Module& module) {
  const ProgramOptions& options = programs_.options();
  return programs_.sites().Define(options.system_wide ? EncodeGatesOfSharedFile(module)
                                                      : EncodeGates(module, options.holds));
}

absl::StatusOr<uint32_t> Uprobes::DefineHook(const PlannedFunction& function, FunctionId id,
                                             const Module& module, const Hook& hook) {
  ASSIGN_OR_RETURN(const SiteList sites,
                   programs_.sites().Define({EncodeHook(function, id, module, hook, costs_)}));
  return sites[0].index;
}

absl::StatusOr<LinkId> Uprobes::AttachTraps(int stub_file, absl::Span<const Trap> traps) {
  const Programs::Handlers handlers = programs_.handlers();
  LinkRequest request{.kind = std::min(programs_.options().links, LinkKind::kMulti),
                      .program_fd = traps[0].heap_cookie ? handlers.on_heap_site : handlers.on_site,
                      .path = PathOfDescriptor(stub_file)};
  for (const auto& [file_offset, heap_cookie] : traps) {
    request.file_offsets.push_back(file_offset);
    request.cookies.push_back(heap_cookie.value_or(TRAP_COOKIE));
  }
  return holders_.Attach({request});
}

absl::StatusOr<LinkId> Uprobes::AttachToAllocator(const LinkTarget& target, const Module& module,
                                                  absl::Span<const AllocatorFunction> functions) {
  const bool has_main_thread = target.live_thread == target.pid;
  const LinkKind kind = std::min(programs_.options().links, LinkKind::kMulti);
  LinkGroup group;
  // Returns come first, so that no call is seen to begin without its end.
  for (const HeapMoment moment : {HeapMoment::kAtReturn, HeapMoment::kAtEntry}) {
    LinkRequest request{.kind = kind,
                        .program_fd = programs_.handlers().on_heap_site,
                        .path = PathOfModule(target, module),
                        .pid = kind == LinkKind::kPerfEvent ? target.live_thread : target.pid,
                        .on_return = moment == HeapMoment::kAtReturn};
    for (const AllocatorFunction& function : functions) {
      const bool needs_return =
          function.is_part_of_allocator() &&
          (function.role != AllocatorRole::kFree || programs_.options().heap->checks);
      if (request.on_return && !needs_return) continue;
      request.file_offsets.push_back(
          module.file().CodeOffset(function.symbol->range.start).value_or(0));
      request.cookies.push_back(HeapCookie(function, moment, target.pid));
    }
    if (request.cookies.empty()) continue;
    group.push_back(request);
    if (has_main_thread || kind == LinkKind::kPerfEvent) continue;
    // See RequestsFor.
    group.push_back({.kind = LinkKind::kPerfEvent,
                     .path = request.path,
                     .file_offsets = request.file_offsets,
                     .pid = target.live_thread});
  }
  return holders_.Attach(group);
}

LinkGroup Uprobes::RequestsFor(const LinkTarget& target, const SiteList& sites,
                               uint32_t generation) const {
  static_assert(uint64_t{kLastGeneration + 1} * MAX_SITES < UINT32_MAX);
  constexpr int kNoProgram = -1;
  const Programs::Handlers handlers = programs_.handlers();
  const LinkKind best = programs_.options().links;
  const LinkKind plain = std::min(best, LinkKind::kMulti);
  const uint64_t owner = LINK_OWNER(target.pid, target.execs);
  LinkGroup group;
  std::vector<std::pair<const Module*, int>> keys;
  const auto add = [&](LinkKind kind, int program, const DefinedSite& site) {
    const Module* module = site.place.module;
    const size_t index = std::ranges::find(keys, std::pair(module, program)) - keys.begin();
    if (index == keys.size()) {
      keys.emplace_back(module, program);
      group.push_back({.kind = kind,
                       .program_fd = program,
                       .path = PathOfModule(target, *module),
                       .pid = kind == LinkKind::kPerfEvent ? target.live_thread : target.pid,
                       .on_return = program != kNoProgram && program == handlers.on_return});
    }
    group[index].file_offsets.push_back(site.file_offset);
    group[index].semaphore_offsets.push_back(site.semaphore_offset);
    group[index].cookies.push_back(owner << 32 | (generation * MAX_SITES + site.index));
  };
  for (const DefinedSite& site : sites) {
    const bool has_uretprobe = programs_.sites().HasUretprobe(site);
    if (programs_.sites().IsGate(site)) {
      add(plain, handlers.on_gate, site);
    } else if (has_uretprobe && best == LinkKind::kSession && generation == 0) {
      // A session sees only the returns of calls that it saw begin, so it cannot take over.
      add(best, handlers.on_session, site);
    } else {
      if (has_uretprobe) add(plain, handlers.on_return, site);
      add(plain, handlers.on_site, site);
    }
    // A multi link fires in all threads, but finds the process's memory through the main one.
    if (target.live_thread != target.pid && best != LinkKind::kPerfEvent)
      add(LinkKind::kPerfEvent, kNoProgram, site);
  }
  return group;
}

absl::StatusOr<LinkId> Uprobes::Attach(const LinkTarget& target, const SiteList& sites,
                                       uint32_t generation) {
  return holders_.Attach(RequestsFor(target, sites, generation));
}

bool Uprobes::HasLinkForEachSite(const LinkTarget& target) const {
  return programs_.options().links == LinkKind::kPerfEvent ||
         (target.live_thread != target.pid && programs_.options().governed);
}

absl::StatusOr<std::vector<UniqueFd>> Uprobes::Pin(const LinkTarget& target,
                                                   absl::Span<const CodeAddress> places) {
  std::vector<EncodedSite> sites;
  sites.reserve(places.size());
  for (const CodeAddress& place : places) sites.push_back({place, {.kind = SITE_PIN}});
  ASSIGN_OR_RETURN(const SiteList list, programs_.sites().Define(sites));
  return CreateGroup(RequestsFor(target, list, 0));
}

}  // namespace tracer
