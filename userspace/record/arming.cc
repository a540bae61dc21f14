#include "record/arming.h"

#include <algorithm>

#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "code/gate_sites.h"
#include "probes/features.h"
#include "record/value_reader.h"
#include "target/proc.h"

namespace tracer {
namespace {

bool IsInNearlyEveryProcess(const Module& module) {
  return std::ranges::any_of(module.Spellings(), [](const std::string& name) {
    return StartsWithAny(name, {"libc.so", "libc-2", "libc.musl", "ld-linux", "ld-2", "ld-musl"});
  });
}

}  // namespace

ModuleCache MakeModuleCache(const ArmingOptions& options) {
  const auto wants_names = [&selection = options.plan.selection](const Module& module,
                                                                 bool is_executable) {
    return selection.Searches(module, is_executable) &&
           !(is_executable && selection.PassesOver(module));
  };
  return ModuleCache({wants_names, options.debug_files, SudoUser()});
}

std::vector<Complaint> ComplainOfUnused(const ArmingOptions& options, const PatternSet& matched,
                                        const ModuleCache& modules) {
  std::vector<Complaint> complaints;
  for (const std::string& path : modules.UnusedDebugFiles()) {
    complaints.push_back(
        {absl::StrCat("--debug-file ", path, " does not match the build ID or ",
                      "debuglink of any selected module; give the one from the same build")});
  }
  std::ranges::move(ExplainUnmatched(options.plan, matched, modules.All()),
                    std::back_inserter(complaints));
  return complaints;
}

Armer::Armer(const ArmingOptions& options, const ProgramOptions& program_options,
             const HitCosts& costs, Programs& programs, Catalog& catalog, Throttler& throttler)
    : options_(options),
      program_options_(program_options),
      costs_(costs),
      programs_(programs),
      catalog_(catalog),
      throttler_(throttler),
      modules_(MakeModuleCache(options)),
      why_nothing_(absl::NotFoundError("no process ran in the scope; start one, or trace longer")) {
}

absl::Status Armer::Add(pid_t pid, Role role) {
  const std::lock_guard lock(mutex_);
  if (role != Role::kFound) roles_[pid] = role;
  RETURN_IF_ERROR(programs_.AddProcess(pid));
  if (options_.sample_period_ns == 0) return absl::OkStatus();
  for (const pid_t thread : ThreadsOf(pid)) {
    absl::StatusOr<UniqueFd> event = programs_.Sample(thread, options_.sample_period_ns);
    if (event.ok()) {
      clock_events_.push_back(*std::move(event));
    } else if (!absl::IsNotFound(event.status())) {
      Warn(absl::StrCat(event.status().message(), "; functions without probes will be missing"));
    }
  }
  return absl::OkStatus();
}

absl::Status Armer::Update(pid_t pid, Moment moment) {
  const std::lock_guard lock(mutex_);
  const std::optional<traced_process> now = programs_.FindProcess(pid);
  const std::optional<pid_t> thread = FindLiveThread(pid);
  absl::Status exited = absl::NotFoundError(
      absl::StrCat("process ", pid, " has exited; give the pid of one that is running"));
  if (!thread) programs_.RemoveProcess(pid);
  if (!now || !thread || programs_.control().phase == PHASE_STOPPED) return exited;

  ArmedProcess& process = processes_[pid];
  if (process.seen.added_ns != now->added_ns || process.seen.execs != now->execs ||
      (program_options_.links == LinkKind::kPerfEvent && process.live_thread != *thread)) {
    DropLinks(pid, process);
    process = {.seen = *now};
  }
  process.live_thread = *thread;
  LinkTarget target{pid, now->execs, *thread};
  std::vector<MappedModule> mapped;
  const bool had_gate = process.has_loader_gate;
  absl::Status scanned = Scan(process, target, mapped);
  // A library may have been loaded just before the gate was there to announce it.
  if (scanned.ok() && process.has_loader_gate && !had_gate) scanned = Scan(process, target, mapped);
  for (std::string& warning : modules_.TakeWarnings()) Warn(std::move(warning));
  if (!scanned.ok()) return FindLiveThread(pid) ? scanned : exited;

  const Module& executable = *process.code.modules[0];
  const Role role = roles_.contains(pid) ? roles_[pid] : Role::kFound;
  if (role != Role::kFound) named_programs_.insert(&executable);
  if (moment == Moment::kAtExec && process.has_loader_gate &&
      !executable.file().Interpreter().empty()) {
    return absl::OkStatus();
  }
  if (options_.plan.selection.PassesOver(executable) &&
      (role != Role::kAttached || now->execs > 0)) {
    process.code.first_new = process.code.modules.size();
    if (batches_.empty()) {
      const absl::string_view name = FileName(executable.path());
      why_nothing_ = absl::NotFoundError(
          absl::StrCat("only shells and wrappers ran, which are passed over; to trace ", name,
                       " itself, add -m ", name));
    }
    return absl::OkStatus();
  }
  process.code.is_helper = !named_programs_.contains(&executable);
  ArmNewCode(process, target, moment == Moment::kLate);
  return absl::OkStatus();
}

void Armer::UpdateOrWarn(pid_t pid, Moment moment) {
  const absl::Status status = Update(pid, moment);
  if (!status.ok() && !absl::IsNotFound(status))
    Warn(absl::StrCat("not traced: ", status.message()));
}

bool Armer::WaitsForLoader(pid_t pid) const {
  const std::lock_guard lock(mutex_);
  const auto found = processes_.find(pid);
  return found != processes_.end() && found->second.code.first_new == 0;
}

// Adds the modules that are new, and arms their gates.
absl::Status Armer::Scan(ArmedProcess& process, LinkTarget& target,
                         std::vector<MappedModule>& mapped) {
  ASSIGN_OR_RETURN(mapped, modules_.OfProcess(target.live_thread, roles_.contains(target.pid)));
  DropUnloaded(process, mapped);
  std::vector<const Module*>& known = process.code.modules;
  target.files.clear();
  for (const auto& [module, file] : mapped) {
    target.files[module] = file.get();
    // After `touch`, one file is two modules.
    const FileStamp& stamp = module->file().stamp();
    if (std::ranges::any_of(
            known, [&](const Module* other) { return other->file().stamp().SameFile(stamp); })) {
      continue;
    }
    known.push_back(module);
    if (!gates_.contains(module)) {
      ASSIGN_OR_RETURN(gates_[module],
                       programs_.Define(EncodeGates(*module, program_options_.holds)));
    }
    if (gates_[module].empty()) continue;
    ASSIGN_OR_RETURN(const LinkGroupId link,
                     absl::StatusOr(programs_.Attach(target, {gates_[module]})[0]));
    process.links[module].push_back(link);
    process.has_loader_gate |= FindLoaderSite(*module).has_value();
  }
  return absl::OkStatus();
}

// The file may be rewritten and loaded again, and links would then plant breakpoints in other code.
void Armer::DropUnloaded(ArmedProcess& process, const std::vector<MappedModule>& mapped) {
  ProcessCode& code = process.code;
  for (size_t i = code.modules.size(); i-- > 1;) {
    const Module* module = code.modules[i];
    if (std::ranges::any_of(mapped, [module](const MappedModule& other) {
          return other.module == module ||
                 other.module->file().stamp().SameFile(module->file().stamp());
        })) {
      continue;
    }
    if (const auto links = process.links.extract(module)) programs_.DetachAndWait(links.mapped());
    code.modules.erase(code.modules.begin() + i);
    if (i < code.first_new) --code.first_new;
    if (i < code.first_unwatched) --code.first_unwatched;
    process.sites.erase(module);
  }
}

void Armer::DropLinks(pid_t pid, const ArmedProcess& process) {
  for (const auto& [module, links] : process.links) programs_.Detach(links);
  throttler_.ForgetLinks(pid);
}

void Armer::ArmNewCode(ArmedProcess& process, const LinkTarget& target, bool late) {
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

  const size_t functions_before = catalog_.function_count();
  const auto [entry, is_new] =
      batches_.try_emplace({code, limits.has_seccomp_filter, limits.max_sites});
  Batch& batch = entry->second;
  if (is_new) batch = MakeBatch(code, limits, late);
  if (late && catalog_.function_count() - functions_before < batch.functions.size()) {
    late_unmarked_ = true;
  }
  AttachBatch(batch, target, process.links);
  for (const auto& [module, sites] : batch.sites) process.sites[module] += sites;
  code.first_new = code.modules.size();
  if (!batch.functions.empty()) code.first_unwatched = code.first_new;
}

FunctionId Armer::AddToCatalog(const PlannedFunction& function, bool late) {
  std::optional<Signature> signature;
  if (program_options_.records_values && !function.selected.module->IsGo()) {
    signature = SignatureOf(*function.selected.module, *function.selected.symbol);
    if (!signature->is_typed) {
      Warn(absl::StrCat("--args shows plain registers where ",
                        FileName(function.selected.module->path()),
                        " has no DWARF; build it with -g, or give --debug-file"));
    }
  } else if (program_options_.records_values) {
    Warn("--args records nothing for Go");
  }
  const FunctionId id = catalog_.Add(function, costs_.OfCall(function), late, signature);
  if (signature) {
    programs_.accounts()[id].string_arguments = StringArguments(*signature);
    programs_.accounts()[id].result_is_string =
        signature->result.kind == ValueType::Kind::kString ? 1 : 0;
  }
  throttler_.AddFunction(id, function.kept);
  if (function.known_hot && program_options_.governed) {
    throttler_.ThrottleFromStart(id);
    armed_any_ = true;  // The sampler measures it.
  }
  return id;
}

Armer::Batch Armer::MakeBatch(const ProcessCode& code, const PlanLimits& limits, bool late) {
  const ProbePlan plan = PlanProbes(code, options_.plan, limits);
  matched_.insert(plan.matched.begin(), plan.matched.end());
  for (const std::string& warning : plan.warnings) Warn(warning);
  for (const UnplannedFunction& function : plan.skipped) {
    catalog_.AddSkipped(function.selected, function.reason);
  }
  if (plan.functions.empty() && code.first_new == 0 && (batches_.size() <= 1 || !code.is_helper)) {
    why_nothing_ = ExplainEmptyPlan(plan, *code.modules[0]);
  }
  Batch batch;
  if (plan.functions.empty()) return batch;
  for (const PlannedStackMove& move : plan.stack_moves) {
    batch.lists.push_back(programs_.Define(EncodeStackMove(move, costs_)).value_or(SiteList()));
    batch.accounts.push_back(NO_FUNCTION);
  }
  for (const PlannedFunction& function : plan.functions) {
    absl::StatusOr<SiteList> sites = absl::ResourceExhaustedError("the table of functions is full");
    FunctionId id = 0;
    if (catalog_.function_count() < MAX_FUNCTIONS) {
      id = AddToCatalog(function, late);
      sites = programs_.Define(EncodeFunction(function, id, costs_));
    }
    if (!sites.ok()) {
      catalog_.AddSkipped(function.selected, sites.status().message());
      continue;
    }
    batch.lists.push_back(*std::move(sites));
    batch.accounts.push_back(id);
    batch.functions.push_back(function.selected);
    batch.sites[function.selected.module] += function.site_count();
  }
  return batch;
}

// Each function gets its own links, or else all share a few, which is quicker.
void Armer::AttachBatch(Batch& batch, const LinkTarget& target, ModuleLinks& links) {
  if (batch.functions.empty()) return;
  for (size_t i = 0; i < batch.lists.size(); ++i) {
    if (throttler_.IsThrottled(batch.accounts[i])) batch.lists[i].clear();
  }
  if (!program_options_.governed &&
      (std::exchange(batch.used, true) || target.live_thread != target.pid)) {
    // A list's last site is in the module that it is for.
    absl::flat_hash_map<const Module*, SiteList> by_module;
    for (const SiteList& list : batch.lists) {
      if (!list.empty())
        std::ranges::copy(list, std::back_inserter(by_module[list.back().place.module]));
    }
    for (const auto& [module, sites] : by_module) {
      const absl::StatusOr<LinkGroupId> link = programs_.Attach(target, {sites})[0];
      armed_any_ |= link.ok();
      if (link.ok()) {
        links[module].push_back(*link);
      } else if (FindLiveThread(target.pid)) {
        Warn(absl::StrCat(FileName(module->path()),
                          " is not traced in every process: ", link.status().message()));
        late_unmarked_ = true;
      }
    }
    return;
  }
  const auto has_exited = [&] { return target.pid != 0 && !FindLiveThread(target.pid); };
  if (has_exited()) return;
  const std::vector<absl::StatusOr<LinkGroupId>> results = programs_.Attach(target, batch.lists);
  const bool failures_count = !has_exited();
  const size_t moves = batch.lists.size() - batch.functions.size();
  Throttler::FunctionLinks by_function;
  for (size_t i = 0; i < results.size(); ++i) {
    const absl::Status& status = results[i].status();
    if (batch.lists[i].empty()) continue;
    if (status.ok()) {
      links[batch.lists[i].back().place.module].push_back(*results[i]);
      by_function.emplace_back(batch.accounts[i], *results[i]);
      armed_any_ |= i >= moves;
    } else if (failures_count && i < moves) {
      Warn(absl::StrCat("some unwinding is not seen: ", status.message()));
    } else if (failures_count) {
      catalog_.AddSkipped(batch.functions[i - moves], status.message());
      why_nothing_ = WithRemedy(WithContext(status, "no probe could be placed"),
                                "'tracer doctor' checks the kernel");
    }
    // One instruction that the kernel refuses would fail every shared link.
    if (absl::IsFailedPrecondition(status)) batch.lists[i].clear();
  }
  if (program_options_.governed) throttler_.AddLinks(target.pid, by_function);
}

absl::Status Armer::ArmEverywhere(const std::vector<std::string>& paths, bool force) {
  const std::lock_guard lock(mutex_);
  ProcessCode code;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const Module* module, modules_.OfFile(path));
    if (!force && IsInNearlyEveryProcess(*module)) {
      return absl::FailedPreconditionError(absl::StrCat(
          path,
          " is in nearly every process, and probing it slows them all; add --force to go on"));
    }
    if (std::ranges::count(code.modules, module) == 0) code.modules.push_back(module);
    matched_.emplace("-m", path);
  }
  for (std::string& warning : modules_.TakeWarnings()) Warn(std::move(warning));
  PlanLimits limits = LimitsFor(program_options_.links, options_.max_sites);
  limits.system_wide = true;
  Batch& batch = batches_[{code, false, 0}];
  batch = MakeBatch(code, limits, false);
  shared_files_ = code.modules;
  ModuleLinks links;
  AttachBatch(batch, {}, links);
  return absl::OkStatus();
}

bool Armer::SharedFileWasOverwritten() const {
  return std::ranges::any_of(shared_files_,
                             [](const Module* module) { return module->file().WasOverwritten(); });
}

void Armer::DropDeparted() {
  const std::lock_guard lock(mutex_);
  absl::erase_if(processes_, [this](const auto& entry) {
    if (programs_.FindProcess(entry.first)) return false;
    DropLinks(entry.first, entry.second);
    roles_.erase(entry.first);
    return true;
  });
}

std::vector<pid_t> Armer::ProcessesThatLostTheirThread() const {
  const std::lock_guard lock(mutex_);
  std::vector<pid_t> pids;
  if (program_options_.links != LinkKind::kPerfEvent) return pids;
  for (const auto& [pid, process] : processes_) {
    // The exit of a main thread is announced.
    if (process.live_thread != pid && FindLiveThread(pid) != process.live_thread)
      pids.push_back(pid);
  }
  return pids;
}

void Armer::Warn(std::string warning) {
  const std::lock_guard lock(warnings_mutex_);
  if (ever_warned_.insert(warning).second) warnings_.push_back(std::move(warning));
}

void Armer::WithModules(bool waits,
                        const std::function<void(absl::Span<const Module* const>)>& use) const {
  const std::unique_lock lock =
      waits ? std::unique_lock(mutex_) : std::unique_lock(mutex_, std::try_to_lock);
  if (lock) use(modules_.All());
}

std::vector<std::string> Armer::TakeWarnings() {
  const std::lock_guard lock(warnings_mutex_);
  return std::exchange(warnings_, {});
}

std::vector<Complaint> Armer::Complaints() const {
  const std::lock_guard lock(mutex_);
  return ComplainOfUnused(options_, matched_, modules_);
}

bool Armer::HasPlanned() const {
  const std::lock_guard lock(mutex_);
  return !batches_.empty();
}

absl::Status Armer::WhyNothingIsArmed() const {
  const std::lock_guard lock(mutex_);
  return armed_any_ ? absl::OkStatus() : why_nothing_;
}

}  // namespace tracer
