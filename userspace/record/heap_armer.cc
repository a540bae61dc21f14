#include "record/heap_armer.h"

#include <sys/utsname.h>

#include <cstring>

#include "base/files.h"
#include "base/status.h"
#include "patch/heap_stubs.h"
#include "plan/patch_safety.h"
#include "target/proc.h"
#include "target/stub_mappings.h"

namespace tracer {
namespace {

// From Linux 6.11 a uretprobe makes a system call, which filters let through only from 6.14. Some
// older kernels have been given the first change too.
bool SeccompMayKillForUretprobes() {
  utsname system{};
  uname(&system);
  return strverscmp(system.release, "6.14") < 0;
}

std::string NoteOnKernelProbes(absl::string_view file_name, absl::string_view why) {
  return absl::StrCat("The allocator of ", file_name,
                      " has the kernel's probes, which cost far more than patches, since ", why,
                      ".");
}

}  // namespace

HeapArmer::HeapArmer(const ArmingServices& services)
    : with_(services),
      options_(services.programs.options().heap.value_or(HeapOptions())),
      stubs_(services.uprobes, services.programs.stubs(), services.programs.accounts()) {}

const ModuleAllocators& HeapArmer::AllocatorsOf(const Module& module) {
  const auto [entry, is_new] = allocators_.try_emplace(&module);
  if (is_new) with_.heap.AddModule(module, entry->second = FindAllocators(module));
  return entry->second;
}

std::vector<AllocatorFunction> HeapArmer::WantedIn(const Module& module, const ProcessCode& code) {
  // A program's own `new` may be inlined where its `delete` is not, which would seem a mismatch.
  const auto forwards = [this](const Module* other) {
    const ModuleAllocators& allocators = AllocatorsOf(*other);
    return !allocators.is_allocator_library &&
           std::ranges::any_of(allocators.functions, &AllocatorFunction::forwards);
  };
  const bool knows_families = options_.checks && std::ranges::count_if(code.modules, forwards) < 2;
  if (options_.checks && !knows_families) {
    with_.heap.AddNote(
        "Mismatched frees are not looked for where a program replaces operator new.");
  }
  std::vector<AllocatorFunction> wanted = AllocatorsOf(module).functions;
  std::erase_if(wanted, [&](const AllocatorFunction& function) {
    if (function.role == AllocatorRole::kUsableSize) return !options_.checks;
    if (function.role == AllocatorRole::kExitHandlers)
      return !options_.checks && !options_.finds_duplicates;
    return function.forwards() && !knows_families;
  });
  return wanted;
}

std::optional<std::string> HeapArmer::WhyNotPatched(const ProcessCode& code,
                                                    const HeldThread* held) const {
  if (!options_.may_patch) return "--probes kernel was given";
  if (held == nullptr) return "it was running already";
  if (auto why = WhyProcessBearsNoPatches(code.modules)) return why;
  return WhyProcessCannotBePatched(held->pid);
}

std::optional<HeapArmer::FunctionSet> HeapArmer::FindInherited(pid_t thread,
                                                               const Module& module) const {
  for (const uint64_t file : StubFilesIn(MappingsOrNone(thread))) {
    const auto patched = patched_by_file_.find(file);
    if (patched != patched_by_file_.end() && patched->second.first == &module &&
        stubs_.AreInPlace(thread, file, module))
      return patched->second.second;
  }
  return std::nullopt;
}

absl::StatusOr<HeapArmer::FunctionSet> HeapArmer::PatchModule(
    const Module& module, absl::Span<const AllocatorFunction> wanted, const ModuleBiases& biases,
    const HeldThread& held, uint64_t image_ns) {
  // musl's loader is its C library, and is held far from any allocator function.
  if (const auto why = WhyModuleBearsNoPatches(module); why && !module.IsLoader())
    return absl::FailedPreconditionError(*why);
  const Entrances& entrances = entrances_.try_emplace(&module, module).first->second;
  std::vector<Patch> patches;
  FunctionSet patched;
  for (const AllocatorFunction& function : wanted) {
    absl::StatusOr<std::vector<Patch>> more =
        PatchAllocator(module, entrances, function, options_.sees_all);
    if (!more.ok()) continue;
    std::ranges::move(*more, std::back_inserter(patches));
    patched.insert(function.symbol->range.start);
  }
  if (patched.empty()) return patched;
  std::ranges::sort(patches, {}, &Patch::address);
  const ModuleStubs stubs{&module, StubImage(std::move(patches))};
  ASSIGN_OR_RETURN(const uint64_t file, stubs_.Install(held, {&stubs, 1}, biases));
  patched_by_file_[file] = {&module, patched};
  with_.heap.ChangeArmament(
      image_ns, [&](HeapArmament& armament) { armament.stub_memory = stubs_.MarksOf(file); });
  return patched;
}

bool HeapArmer::Probe(const LinkTarget& target, const Module& module,
                      std::vector<AllocatorFunction> functions) {
  const bool bears_uretprobes =
      !HasSeccompFilter(target.live_thread) || !SeccompMayKillForUretprobes();
  const size_t left_out = std::erase_if(functions, [&](const AllocatorFunction& function) {
    if (!function.is_part_of_allocator()) return false;
    // No exception can pass a uretprobe.
    return !may_probe_allocators_ || !bears_uretprobes || function.may_throw;
  });
  if (left_out > 0 && may_probe_allocators_) {
    with_.heap.AddNote(absl::StrCat(
        "Not seen: ", bears_uretprobes ? "operator new" : "the allocator", " of ",
        FileName(module.path()),
        bears_uretprobes
            ? ", since an exception could not pass a probe on it."
            : ", since before Linux 6.14 a seccomp filter may kill a probed process."));
  }
  // Those that free are armed first, so that no block is seen whose free is not.
  std::ranges::sort(functions, std::greater(), &AllocatorFunction::role);
  const size_t count =
      std::ranges::find_if(functions, &AllocatorFunction::is_part_of_allocator) - functions.begin();
  for (const auto group : {absl::MakeConstSpan(functions).first(count),
                           absl::MakeConstSpan(functions).subspan(count)}) {
    if (group.empty()) continue;
    const absl::StatusOr<LinkId> link = with_.uprobes.AttachToAllocator(target, module, group);
    if (link.ok()) {
      links_[target.pid].push_back({*link, group[0].is_part_of_allocator()});
      continue;
    }
    if (FindLiveThread(target.pid)) {
      with_.heap.AddNote(absl::StrCat("Not seen: the allocator of ", FileName(module.path()),
                                      ", since ", link.status().message(), "."));
    }
    return false;
  }
  return left_out == 0;
}

void HeapArmer::Arm(const TracedProcess& process, const LinkTarget& target, const ProcessCode& code,
                    const ModuleBiases& biases, const HeldThread* held) {
  const absl::string_view program = FileName(code.modules[0]->path());
  const std::optional<std::string> why_not_patched = WhyNotPatched(code, held);
  HeapArmament added{.sees_all_blocks = true};
  bool has_kernel_probes = false;
  for (const Module* module : absl::MakeSpan(code.modules).subspan(code.first_new)) {
    std::vector<AllocatorFunction> wanted = WantedIn(*module, code);
    if (wanted.empty() || !biases.contains(module)) continue;
    const bool allocates = std::ranges::any_of(wanted, &AllocatorFunction::allocates);
    std::optional<FunctionSet> patched = FindInherited(target.live_thread, *module);
    if (!patched && !why_not_patched) {
      const absl::StatusOr<FunctionSet> made =
          PatchModule(*module, wanted, biases, *held, process.image_ns);
      patched = made.value_or(FunctionSet());
      if (!made.ok() && allocates && FindLiveThread(target.pid))
        with_.heap.AddNote(NoteOnKernelProbes(FileName(module->path()), made.status().message()));
    }
    std::erase_if(wanted, [&patched](const AllocatorFunction& function) {
      return patched && patched->contains(function.symbol->range.start);
    });
    has_kernel_probes |= std::ranges::any_of(wanted, [](const AllocatorFunction& function) {
      return function.role != AllocatorRole::kMmap;
    });
    added.sees_all_blocks &= Probe(target, *module, std::move(wanted));
    if (!allocates) continue;
    added.has_allocator = true;
    const ElfFile& file = module->file();
    added.allocator_data.push_back(
        AddressRange{file.SpanOfCode().end, file.EndOfData()}.MovedBy(biases.at(module)));
  }
  const bool is_first = code.first_new == 0;
  // A child is armed only for what it has not inherited, and shares its parent's armament.
  const bool is_new_program = is_first && (process.execs > 0 || process.parent_added_ns == 0);
  with_.heap.ChangeArmament(process.image_ns, [&](HeapArmament& armament) {
    if (is_first && !is_new_program) return;
    armament.sees_all_blocks =
        added.sees_all_blocks && (is_first ? held != nullptr : armament.sees_all_blocks);
    armament.has_allocator |= added.has_allocator;
    armament.has_kernel_probes |= has_kernel_probes;
    std::ranges::copy(added.allocator_data, std::back_inserter(armament.allocator_data));
  });
  with_.programs.processes().NoteArmament(target.pid, has_kernel_probes, !why_not_patched);
  if (!is_new_program) return;
  if (code.modules[0]->IsGo()) {
    with_.heap.AddNote(
        absl::StrCat(program,
                     " is written in Go, whose runtime has its own allocator, so only its mappings "
                     "and any C code are seen; use Go's heap profile (runtime/pprof)."));
  } else if (!added.has_allocator) {
    with_.heap.AddNote(
        absl::StrCat(program,
                     " has no malloc that tracer can find: it has its own allocator, or is static "
                     "and stripped. Only its mappings are seen; --debug-file gives symbols."));
  } else if (why_not_patched && held != nullptr && options_.may_patch) {
    with_.heap.AddNote(NoteOnKernelProbes(program, *why_not_patched));
  }
}

void HeapArmer::DropLinks(pid_t pid) {
  const auto links = links_.extract(pid);
  if (!links) return;
  for (const Link& link : links.mapped())
    with_.uprobes.Detach(link.id, Urgency::kLeisurely, nullptr);
}

void HeapArmer::DropAllocatorProbes() {
  may_probe_allocators_ = false;
  for (auto& [pid, links] : links_) {
    std::erase_if(links, [this](const Link& link) {
      if (link.is_on_allocator) with_.uprobes.Detach(link.id, Urgency::kUrgent, nullptr);
      return link.is_on_allocator;
    });
  }
}

void HeapArmer::CloseUnusedStubs() {
  for (const uint64_t file : stubs_.CloseUnused()) patched_by_file_.erase(file);
}

}  // namespace tracer
