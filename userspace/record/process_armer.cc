#include "record/process_armer.h"

#include <fcntl.h>

#include <algorithm>

#include "base/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "probes/features.h"
#include "target/proc.h"
#include "target/stub_mappings.h"

namespace tracer {
namespace {

// After `touch`, one file is two modules.
const Module* FindSameFile(absl::Span<const Module* const> known, const Module& module) {
  const auto found = std::ranges::find_if(known, [&module](const Module* other) {
    return other->file().stamp().SameFile(module.file().stamp());
  });
  return found == known.end() ? nullptr : *found;
}

}  // namespace

ProcessArmer::ProcessArmer(const ArmingOptions& options, const ArmingServices& services)
    : options_(options),
      program_options_(services.programs.options()),
      with_(services),
      modules_(MakeModuleCache(options)),
      probe_sets_(options.plan, services),
      heap_armer_(services) {}

void ProcessArmer::Adopt(KnownCode known) {
  modules_ = std::move(known.modules);
  probe_sets_.Adopt(std::move(known.facts));
}

absl::Status ProcessArmer::Add(pid_t pid, Role role) {
  if (role != Role::kFound) roles_[pid] = role;
  RETURN_IF_ERROR(with_.programs.processes().Add(pid));
  if (const std::optional<TracedProcess> added = with_.programs.processes().Find(pid))
    SampleClock(pid, *added);
  return absl::OkStatus();
}

void ProcessArmer::SampleClock(pid_t pid, const TracedProcess& process) {
  const uint64_t now_ns = MonotonicNs();
  const uint64_t period_ns = options_.sample_period_ns;
  const int program = with_.programs.handlers().on_clock_tick;
  const auto keep = [&](absl::StatusOr<UniqueFd> event, absl::string_view loss) {
    if (event.ok()) {
      clock_events_[process.family].push_back(*std::move(event));
    } else if (!absl::IsNotFound(event.status())) {
      with_.warnings.Add(absl::StrCat(event.status().message(), "; ", loss, " will be missing"));
    }
  };
  for (const pid_t thread : ThreadsOf(pid)) {
    if (period_ns > 0)
      keep(SampleOnClock(thread, period_ns, program, now_ns), "functions without probes");
    if (!options_.sample_event) continue;
    keep(SampleOnEvent(*options_.sample_event, thread,
                       period_ns > 0 ? period_ns : kUsualSamplePeriodNs, program, now_ns),
         "some of those events");
  }
}

void ProcessArmer::NoteAddresses(const TracedProcess& process, pid_t live_thread,
                                 absl::Span<const MappedModule> mapped) const {
  if (program_options_.copies_stacks || program_options_.records_waits)
    with_.spaces.Note(process, live_thread, mapped);
}

absl::Status ProcessArmer::Update(pid_t pid, Moment moment, const HeldThread* held) {
  const std::optional<TracedProcess> now = with_.programs.processes().Find(pid);
  const std::optional<pid_t> thread = FindLiveThread(pid);
  if (!thread) with_.programs.processes().Remove(pid);
  if (!now || !thread || with_.programs.phase().HasStopped()) return HasExited(pid);
  if (program_options_.system_wide) return absl::OkStatus();

  ArmedProcess& process = processes_[pid];
  if (process.seen.execs != now->execs && ExecDroppedPerfEvents(*thread)) SampleClock(pid, *now);
  if (!now->RunsSameProgramAs(process.seen) ||
      (program_options_.links == LinkKind::kPerfEvent && process.live_thread != *thread)) {
    DropLinks(pid);
    process = {.seen = *now};
  }
  process.live_thread = *thread;
  LinkTarget target{pid, now->execs, *thread, now->added_ns};
  std::vector<MappedModule> mapped;
  const bool had_gate = process.has_loader_gate;
  absl::Status scanned = Scan(process, target, mapped);
  // A library may have been loaded just before the gate was there to announce it.
  if (scanned.ok() && process.has_loader_gate && !had_gate) scanned = Scan(process, target, mapped);
  for (std::string& warning : modules_.TakeWarnings()) with_.warnings.Add(std::move(warning));
  if (!scanned.ok()) return FindLiveThread(pid) ? scanned : HasExited(pid);

  const Module& executable = *process.code.modules[0];
  const Role role = roles_.contains(pid) ? roles_[pid] : Role::kFound;
  if (HasLostInheritedCode(target)) return absl::OkStatus();
  if (role != Role::kFound) named_programs_.insert(&executable);
  if (moment == Moment::kAtExec && process.has_loader_gate &&
      !executable.file().Interpreter().empty()) {
    return absl::OkStatus();
  }
  if (options_.plan.probes_nothing()) {
    if (program_options_.heap && process.code.first_new < process.code.modules.size())
      heap_armer_.Arm(*now, target, process.code, process.biases,
                      moment == Moment::kLate ? nullptr : held);
    process.code.first_new = process.code.modules.size();
    return absl::OkStatus();
  }
  // In `ld.so ./app`, the loader's gate holds the process again once the program is mapped.
  if (executable.IsLoader() && mapped.size() == 1 &&
      options_.plan.selection.PatternsFor(executable).empty()) {
    if (probe_sets_.empty()) {
      probe_sets_.ExplainNothingArmed(absl::NotFoundError(
          "the loader ran no program; give it the path of one, as in 'ld.so ./app'"));
    }
    return absl::OkStatus();
  }
  if (options_.plan.selection.PassesOver(executable) &&
      (role != Role::kAttached || now->execs > 0)) {
    process.code.first_new = process.code.modules.size();
    if (probe_sets_.empty()) {
      const absl::string_view name = FileName(executable.path());
      probe_sets_.ExplainNothingArmed(absl::NotFoundError(
          absl::StrCat("only shells and wrappers ran, which are passed over; to trace ", name,
                       " itself, add -m ", name)));
    }
    return absl::OkStatus();
  }
  process.code.is_helper = !named_programs_.contains(&executable);
  process.code.replaced = ReplacedCodeOf(mapped);
  // Where a debugger has a breakpoint already, it will take ours away with its own.
  const bool late = moment == Moment::kLate || DebuggerOf(pid);
  if (process.code.first_new == 0) ArmInherited(process, target, late);
  if (process.code.has_stubs) {
    for (const Module* module : probe_sets_.patched_files().Follow(*thread, held, process.biases))
      with_.catalog.SkipProbed(
          *module, module->file().SpanOfCode(),
          "a second mapping of its file could not be patched; use --probes kernel");
  }
  ArmNewCode(process, target, late, held);
  return absl::OkStatus();
}

void ProcessArmer::UpdateOrWarn(pid_t pid, Moment moment, const HeldThread* held) {
  const absl::Status status = Update(pid, moment, held);
  if (!status.ok() && !absl::IsNotFound(status))
    with_.warnings.Add(absl::StrCat("not traced: ", status.message()));
}

void ProcessArmer::CloseUnusedStubs() {
  probe_sets_.patched_files().CloseUnused();
  heap_armer_.CloseUnusedStubs();
}

bool ProcessArmer::WaitsForLoader(pid_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() && found->second.code.first_new == 0 &&
         !found->second.code.modules[0]->IsLoader();
}

// Adds the modules that are new, and arms their gates.
absl::Status ProcessArmer::Scan(ArmedProcess& process, LinkTarget& target,
                                std::vector<MappedModule>& mapped) {
  ASSIGN_OR_RETURN(mapped, modules_.OfProcess(target.live_thread, roles_.contains(target.pid)));
  DropUnloaded(target.pid, process, mapped);
  NoteAddresses(process.seen, target.live_thread, mapped);
  std::vector<const Module*>& known = process.code.modules;
  process.biases.clear();
  for (const auto& [module, file, placement] : mapped) {
    if (!placement) continue;
    process.biases[module] = placement->bias;
    if (const Module* twin = FindSameFile(known, *module)) process.biases[twin] = placement->bias;
  }
  // Before there is any breakpoint that could be copied.
  with_.programs.processes().SetCodeRanges(target.pid, CodeRangesOf(process.biases));
  target.files.clear();
  for (auto& [module, file, placement] : mapped) {
    if (FileStamp::Of(file.get()) != module->file().stamp())
      target.files[module] = std::make_shared<const UniqueFd>(std::move(file));
    if (FindSameFile(known, *module) != nullptr) continue;
    known.push_back(module);
    if (!gates_.contains(module)) {
      ASSIGN_OR_RETURN(gates_[module], with_.uprobes.DefineGates(*module));
    }
    if (gates_[module].empty()) continue;
    RETURN_IF_ERROR(with_.linker.LinkGates(target, gates_[module]));
    for (const DefinedSite& gate : gates_[module])
      process.has_loader_gate |= with_.programs.sites().IsLoaderGate(gate);
  }
  // A loader that was run as a command gives the first place to its program.
  const auto executable = std::ranges::find(known, mapped[0].module);
  if (process.code.first_new == 0 && executable != known.end())
    std::iter_swap(known.begin(), executable);
  return absl::OkStatus();
}

// The file may be rewritten and loaded again, and links would then plant breakpoints in other code.
void ProcessArmer::DropUnloaded(pid_t pid, ArmedProcess& process,
                                const std::vector<MappedModule>& mapped) {
  ProcessCode& code = process.code;
  for (size_t i = code.modules.size(); i-- > 1;) {
    const Module* module = code.modules[i];
    if (std::ranges::any_of(mapped, [module](const MappedModule& other) {
          return other.module == module ||
                 other.module->file().stamp().SameFile(module->file().stamp());
        })) {
      continue;
    }
    with_.linker.UnlinkModule(pid, module);
    code.modules.erase(code.modules.begin() + i);
    if (i < code.first_new) --code.first_new;
    if (i < code.first_unwatched) --code.first_unwatched;
    process.sites.erase(module);
  }
}

void ProcessArmer::DropLinks(pid_t pid) {
  with_.linker.UnlinkProcess(pid);
  heap_armer_.DropLinks(pid);
  with_.programs.processes().SetCodeRanges(pid, {});
  with_.programs.accounts().ForgetReplaced(pid);
}

// A child that is not held may exit or exec at any time, and would then seem to have had no
// patches. An exec will be announced in its turn.
bool ProcessArmer::HasLostInheritedCode(const LinkTarget& target) const {
  return program_options_.patches && !roles_.contains(target.pid) && target.execs == 0 &&
         (!HasOnlyForked(target.pid) || MappingsOrNone(target.live_thread).empty());
}

// A child has its parent's patches, and so must get the very kernel probes that fit beside them.
void ProcessArmer::ArmInherited(ArmedProcess& process, const LinkTarget& target, bool late) {
  if (!program_options_.patches) return;
  ProcessCode& code = process.code;
  const ModuleSet inherited = probe_sets_.ArmInherited(target, process.sites);
  if (inherited.empty()) return;
  code.has_stubs = true;
  const auto is_inherited = [&](const Module* module) { return inherited.contains(module); };
  if (!is_inherited(code.modules[0])) {
    // The executable must be first, so the rest are armed first.
    std::erase_if(code.modules, is_inherited);
    ArmNewCode(process, target, late, nullptr);
    code.modules.insert(code.modules.end(), inherited.begin(), inherited.end());
    code.first_new = code.first_unwatched = code.modules.size();
    return;
  }
  std::stable_partition(code.modules.begin(), code.modules.end(), is_inherited);
  code.first_new = code.first_unwatched = inherited.size();
}

void ProcessArmer::ArmNewCode(ArmedProcess& process, const LinkTarget& target, bool late,
                              const HeldThread* held) {
  ProcessCode& code = process.code;
  if (code.first_new == code.modules.size()) return;
  // In an order that another process with the same code will have too.
  std::ranges::sort(code.modules.begin() + std::max<size_t>(code.first_new, 1), code.modules.end(),
                    {}, &Module::path);
  const bool main_thread_is_gone = target.live_thread != target.pid;
  PlanLimits limits = LimitsFor(main_thread_is_gone ? LinkKind::kPerfEvent : program_options_.links,
                                options_.max_sites);
  for (const auto& [module, sites] : process.sites)
    limits.max_sites -= std::min(limits.max_sites, sites);
  limits.has_seccomp_filter = HasSeccompFilter(target.live_thread);

  ModuleBiases new_modules;
  for (const Module* module : absl::MakeSpan(code.modules).subspan(code.first_new)) {
    if (const auto bias = process.biases.find(module); bias != process.biases.end())
      new_modules.insert(*bias);
  }
  code.patched = FindPatchedCode(target.live_thread, new_modules);
  if (HasLostInheritedCode(target)) return;
  const ProbeSets::PatchAccess access{held, process.biases};
  const bool may_patch =
      program_options_.patches && held != nullptr && !late && code.patched.empty();

  const auto [added, has_patched] =
      probe_sets_.Arm(code, limits, late, target, may_patch ? &access : nullptr);
  code.has_stubs |= has_patched || !code.patched.empty();
  for (const auto& [module, sites] : added) process.sites[module] += sites;
  code.first_new = code.modules.size();
  if (!added.empty()) code.first_unwatched = code.first_new;
}

absl::Status ProcessArmer::ArmEverywhere(const std::vector<std::string>& paths,
                                         absl::Span<const pid_t> users, bool force) {
  ProcessCode code;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const Module* module, modules_.OfFile(path));
    if (!force && module->IsCLibrary()) {
      return absl::FailedPreconditionError(absl::StrCat(
          path,
          " is in nearly every process, and probing it slows them all; add --force to go on"));
    }
    if (std::ranges::count(code.modules, module) == 0) code.modules.push_back(module);
  }
  for (std::string& warning : modules_.TakeWarnings()) with_.warnings.Add(std::move(warning));
  PlanLimits limits = LimitsFor(program_options_.links, options_.max_sites);
  limits.system_wide = true;
  for (const pid_t pid : users)
    std::ranges::move(FindPatchedCode(pid, FindBiases(pid, code.modules)),
                      std::back_inserter(code.patched));
  std::ranges::sort(code.patched);
  shared_files_ = code.modules;
  for (const Module* module : code.modules) {
    ASSIGN_OR_RETURN(gates_[module], with_.uprobes.DefineGates(*module));
    if (!gates_[module].empty()) RETURN_IF_ERROR(with_.linker.LinkGates({}, gates_[module]));
  }
  probe_sets_.Arm(code, limits, false, {}, nullptr);
  return absl::OkStatus();
}

void ProcessArmer::Sample(pid_t pid) {
  const bool samples =
      options_.sample_period_ns > 0 || options_.sample_event || program_options_.records_waits;
  if (!samples || pid == getpid() || with_.programs.processes().Find(pid)) return;
  const std::optional<pid_t> thread = FindLiveThread(pid);
  // Another file system may have the same inode number.
  if (!thread || FindBiases(pid, shared_files_).empty() || !Add(pid, Role::kFound).ok()) return;
  // It may have exited before the programs could see that.
  if (!FindLiveThread(pid)) return with_.programs.processes().Remove(pid);
  // Samples are named from the modules that are open.
  const absl::StatusOr<std::vector<MappedModule>> mapped = modules_.OfProcess(*thread, false);
  if (!mapped.ok()) return;
  if (const auto process = with_.programs.processes().Find(pid))
    NoteAddresses(*process, *thread, *mapped);
  std::vector<const Module*>& known = sampled_only_[pid] = {};
  for (const MappedModule& one : *mapped) known.push_back(one.module);
}

bool ProcessArmer::SharedFileWasOverwritten() const {
  return std::ranges::any_of(shared_files_,
                             [](const Module* module) { return module->file().WasOverwritten(); });
}

void ProcessArmer::DropDeparted() {
  absl::erase_if(processes_, [this](const auto& entry) {
    if (with_.programs.processes().Find(entry.first)) return false;
    DropLinks(entry.first);
    return true;
  });
  const auto has_left = [this](const auto& entry) {
    return !with_.programs.processes().Find(entry.first);
  };
  absl::erase_if(roles_, has_left);
  absl::erase_if(sampled_only_, has_left);
  StopSamplingEndedFamilies();
}

void ProcessArmer::StopSamplingEndedFamilies() {
  absl::flat_hash_set<uint64_t> ended;
  for (const auto& [family, events] : clock_events_) ended.insert(family);
  // One reading can miss both a parent that exits and the child that it has just forked.
  for (int reading = 0; reading < 2 && !ended.empty(); ++reading) {
    for (const TracedProcess& process : with_.programs.processes().All())
      ended.erase(process.family);
  }
  for (const uint64_t family : ended) clock_events_.erase(family);
}

void ProcessArmer::CloseSurplusModules(const std::function<void(const ModuleSet&)>& last_use) {
  with_.spaces.ForgetEnded(with_.programs.processes().All());
  // The heap's stacks get their names only at the end.
  if (program_options_.heap) return;
  ModuleSet in_use(shared_files_.begin(), shared_files_.end());
  for (const auto& [pid, process] : processes_) {
    in_use.insert(process.code.modules.begin(), process.code.modules.end());
    for (const auto& [module, bias] : process.biases) in_use.insert(module);
  }
  for (const auto& [pid, modules] : sampled_only_) in_use.insert(modules.begin(), modules.end());
  for (const auto& [function, paths] : with_.catalog.paths()) in_use.insert(paths.first);
  const ModuleSet surplus = modules_.FindSurplus(in_use);
  if (surplus.empty()) return;
  last_use(surplus);
  probe_sets_.Forget(surplus);
  for (const Module* module : surplus) {
    gates_.erase(module);
    named_programs_.erase(module);
  }
  modules_.Close(surplus);
}

// Those that may have breakpoints.
ModuleBiases ProcessArmer::ProbedModulesOf(pid_t pid) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return FindBiases(pid, shared_files_);
  ModuleBiases probed = process->second.biases;
  absl::erase_if(probed, [&](const auto& entry) {
    return std::ranges::count(process->second.code.modules, entry.first) == 0;
  });
  return probed;
}

SiteList ProcessArmer::SitesAndGatesIn(const Module& module, ProbeSets::Throttled throttled) const {
  SiteList sites = probe_sets_.SitesIn(module, throttled);
  if (const auto gates = gates_.find(&module); gates != gates_.end())
    std::ranges::copy(gates->second, std::back_inserter(sites));
  return sites;
}

ProbedCode ProcessArmer::ProbedCodeOf(pid_t pid) const {
  const ModuleBiases modules = ProbedModulesOf(pid);
  ProbedCode code{.pages = LoadedCodeOf(modules)};
  for (const auto& [module, bias] : modules) {
    code.has_patches |= probe_sets_.patched_files().HasPatches(*module);
    for (const DefinedSite& site : SitesAndGatesIn(*module, ProbeSets::Throttled::kIncluded))
      code.breakpoints.insert(site.place.address + bias);
  }
  return code;
}

void ProcessArmer::NoteReplaced(pid_t pid, const AddressRange& range) {
  for (const auto& [module, code] : CodeWithin(ProbedModulesOf(pid), range)) {
    for (const FunctionId function : with_.catalog.SkipProbed(*module, code, kWhyReplacedIsSkipped))
      with_.programs.accounts().NoteReplaced(pid, function);
  }
}

absl::StatusOr<std::vector<PinnedFile>> ProcessArmer::PinBreakpoints(
    pid_t pid, std::vector<FileStamp>& pinned) {
  const LinkTarget target{.pid = pid, .live_thread = FindLiveThread(pid).value_or(pid)};
  std::vector<PinnedFile> files;
  for (const auto& [module, bias] : ProbedModulesOf(pid)) {
    const ElfFile& file = module->file();
    if (std::ranges::count(pinned, file.stamp()) > 0) continue;
    PinnedFile pin{UniqueFd(fcntl(file.fd(), F_DUPFD_CLOEXEC, 0))};
    std::vector<CodeAddress> places;
    absl::flat_hash_set<uint64_t> addresses;
    for (const DefinedSite& site : SitesAndGatesIn(*module, ProbeSets::Throttled::kLeftOut)) {
      if (!addresses.insert(site.place.address).second) continue;
      places.push_back(site.place);
      pin.probed_code.emplace_back(file.CodeOffset(site.place.address).value_or(0), site.code);
    }
    if (places.empty()) continue;
    pinned.push_back(file.stamp());
    if (pin.WasRewritten()) continue;
    ASSIGN_OR_RETURN(pin.links, with_.uprobes.Pin(target, places));
    files.push_back(std::move(pin));
  }
  return files;
}

std::vector<pid_t> ProcessArmer::ProcessesThatLostTheirThread() const {
  std::vector<pid_t> pids;
  if (program_options_.links != LinkKind::kPerfEvent) return pids;
  for (const auto& [pid, process] : processes_) {
    // The exit of a main thread is announced.
    if (process.live_thread != pid && FindLiveThread(pid) != process.live_thread)
      pids.push_back(pid);
  }
  return pids;
}

std::vector<Complaint> ProcessArmer::Complaints() const {
  PatternSet matched = probe_sets_.matched();
  // Under -a, each -m is a file that was opened.
  for (const std::string& path : options_.plan.selection.modules) {
    if (program_options_.system_wide) matched.emplace("-m", path);
  }
  return ComplainOfUnused(options_, matched, probe_sets_.errors(), modules_);
}

}  // namespace tracer
