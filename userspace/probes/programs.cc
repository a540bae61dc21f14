#include "probes/programs.h"

#include <bpf/libbpf.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <thread>

#include "base/status.h"
#include "bpf/shared_values.h"
#include "bpf/shared_waits.h"
#include "probes/bpf_maps.h"
#include "probes/features.h"
#include "probes/preempter.h"
#include "target/proc.h"

// The analyser takes a function from a system header to free nothing.
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton free  // NOLINT(bugprone-reserved-identifier)
#endif
#include "tracer_bpf.skel.h"

namespace tracer {
namespace {

void ExpectAttachType(bpf_program* program, LinkKind kind) {
  bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(AttachTypeOf(kind)));
}

void NamePair(const bpf_program* lead, const bpf_program* understudy, const __s64& stand_ins,
              SkippedEvents::ProgramPair& pair) {
  pair.stand_ins = &stand_ins;
  pair.lead_fd = bpf_program__fd(lead);
  pair.understudy_fd = bpf_program__fd(understudy);
}

// Each CPU may send a quarter of a megabyte a sample.
uint64_t StackRingBytes(const ProgramOptions& options) {
  constexpr uint64_t kBytesPerCpu = 4 << 20;
  constexpr unsigned kMostCpus = 32;
  if (!options.copies_stacks && !options.samples_event && !options.records_waits) return PAGE_BYTES;
  return kBytesPerCpu *
         std::bit_ceil(std::clamp(std::thread::hardware_concurrency(), 2U, kMostCpus));
}

}  // namespace

struct Programs::Loaded {
  struct Views {
    explicit Views(const Loaded& loaded)
        : control(loaded.skeleton->bss->trace_control),
          thread_map(loaded.skeleton->maps.threads),
          process_map(loaded.skeleton->maps.processes),
          code_map(loaded.skeleton->maps.code_of_processes),
          python_layouts(loaded.skeleton->maps.python_layouts),
          layout_map(loaded.skeleton->maps.value_layouts),
          value_layouts(layout_map),
          phase(control, thread_map),
          accounts(loaded.accounts.values(), control),
          gates(control),
          heap(loaded.skeleton->bss->heap_control),
          processes(process_map, code_map, control),
          sites(loaded.sites.values()),
          counters(control),
          contexts(loaded.contexts.values(), control) {}

    trace_control& control;
    BpfHashMap<uint64_t, thread_state> thread_map;
    BpfHashMap<pid_t, traced_process> process_map;
    BpfHashMap<pid_t, code_ranges> code_map;
    BpfHashMap<uint64_t, python_layout> python_layouts;
    BpfHashMap<uint32_t, value_layout> layout_map;
    ValueLayouts value_layouts;
    Phase phase;
    Accounts accounts;
    Gates gates;
    HeapControl heap;
    ProcessTable processes;
    SiteTable sites;
    Counters counters;
    ContextTable contexts;
  };

  tracer_bpf* skeleton = nullptr;
  MappedArray<probe_site> sites;
  MappedArray<call_context> contexts;
  MappedArray<frame_cell> frame_cells;
  MappedArray<function_account> accounts;
  MappedArray<wait_sums> brief_waits;
  std::unique_ptr<Ring> records;
  std::unique_ptr<Ring> stack_records;
  std::unique_ptr<Ring> notices;
  std::unique_ptr<Ring> remap_notices;
  std::unique_ptr<Ring> preemption_requests;
  std::unique_ptr<Preempter> preempter;
  SkippedEvents skipped_events;
  StubTable stubs;
  std::unique_ptr<Views> views;
};

Programs::Programs(const ProgramOptions& options)
    : options_(options), loaded_(std::make_unique<Loaded>()) {}

absl::StatusOr<std::unique_ptr<Programs>> Programs::Load(const ProgramOptions& options) {
  SilenceLibbpf();
  std::unique_ptr<Programs> programs(new Programs(options));
  RETURN_IF_ERROR(programs->LoadSkeleton());
  if (options.records_waits) RETURN_IF_ERROR(programs->AttachResumption());
  RETURN_IF_ERROR(programs->Connect());
  return programs;
}

absl::Status Programs::LoadSkeleton() {
  struct stat pid_namespace {};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) {
    return WithRemedy(ErrnoError("cannot read /proc/self/ns/pid"), "mount /proc");
  }
  std::error_code ignored;
  if (std::filesystem::read_symlink("/proc/self", ignored) != std::to_string(getpid())) {
    return absl::FailedPreconditionError(
        "/proc shows another PID namespace than the tracer's; mount its own, as unshare "
        "--mount-proc does");
  }
  tracer_bpf* skeleton = loaded_->skeleton = tracer_bpf__open();
  if (skeleton == nullptr) return ErrnoError("cannot open the BPF programs");
  constexpr uint32_t kHeapPlaces = 1 << 16;
  const HeapOptions heap = options_.heap.value_or(HeapOptions());
  skeleton->rodata->trace_settings = {
      .ring_bytes = options_.ring_bytes,
      .stack_ring_bytes = StackRingBytes(options_),
      .cgroup_id = options_.cgroup_id,
      .pid_namespace = static_cast<uint32_t>(pid_namespace.st_ino),
      .tracer_pid = static_cast<uint32_t>(getpid()),
      .max_depth = options_.max_depth,
      .max_contexts = options_.max_contexts,
      .heap_places = heap.checks ? kHeapPlaces : 0,
      .wait_spacing_ns = options_.records_waits ? options_.wait_spacing_ns : 0,
      .uretprobes_may_nest_deeply = options_.uretprobes_may_nest_deeply,
      .system_wide = options_.system_wide,
      .follows_forks = options_.follows_forks,
      .holds = options_.holds,
      .links_die_with_main_thread = options_.links == LinkKind::kPerfEvent && !options_.system_wide,
      .governed = options_.governed,
      .jitter = options_.jitter,
      .records_values = options_.records_values,
      .counts_paths = options_.counts_paths,
      .patches = options_.patches,
      .copies_stacks = options_.copies_stacks,
      .samples_event = options_.samples_event,
      .reads_floats = options_.reads_floats,
      .finds_duplicates = heap.finds_duplicates,
  };
  std::ranges::copy(ObjectSources(), skeleton->rodata->object_sources);
  const uint32_t contexts = FIRST_CONTEXT + options_.max_contexts + SPARE_CONTEXTS;
  bpf_map__set_max_entries(skeleton->maps.contexts, contexts);
  bpf_map__set_max_entries(skeleton->maps.context_ids, contexts);
  bpf_map__set_max_entries(skeleton->maps.records, options_.ring_bytes);
  bpf_map__set_max_entries(skeleton->maps.stack_records, StackRingBytes(options_));
  if (!options_.records_values) bpf_map__set_max_entries(skeleton->maps.value_layouts, 1);
  bpf_map__set_max_entries(skeleton->maps.path_steps,
                           options_.counts_paths ? MAX_ALL_PATH_STEPS : 1);
  bpf_map__set_max_entries(skeleton->maps.heap_threads, options_.heap ? MAX_THREADS : 1);
  bpf_map__set_max_entries(skeleton->maps.heap_places, heap.checks ? kHeapPlaces : 1);

  ExpectAttachType(skeleton->progs.on_heap_site, std::min(options_.links, LinkKind::kMulti));
  ExpectAttachType(skeleton->progs.on_site, std::min(options_.links, LinkKind::kMulti));
  ExpectAttachType(skeleton->progs.on_gate, std::min(options_.links, LinkKind::kMulti));
  ExpectAttachType(skeleton->progs.on_return, std::min(options_.links, LinkKind::kMulti));
  ExpectAttachType(skeleton->progs.on_session, options_.links);
  bpf_program__set_autoload(skeleton->progs.on_cgroup_move, options_.cgroup_id != 0);
  bpf_program__set_autoload(skeleton->progs.on_signal, options_.holds);
  bpf_program__set_autoload(skeleton->progs.on_session, options_.links == LinkKind::kSession);
  bpf_program__set_autoload(skeleton->progs.on_return,
                            options_.links != LinkKind::kSession || options_.governed);
  const auto& all = skeleton->progs;
  for (bpf_program* program : {all.on_resume, all.on_timer, all.on_timer_end, all.on_softirq,
                               all.on_softirq_end, all.on_local_packet})
    bpf_program__set_autoload(program, options_.records_waits);
  for (bpf_program* program : {all.on_heap_site, all.on_heap_system_call, all.on_heap_fork,
                               all.on_heap_exec, all.on_heap_exit})
    bpf_program__set_autoload(program, options_.heap.has_value());
  bpf_program__set_autoload(all.on_page_fault, options_.heap && !options_.holds);
  bpf_program__set_autoload(all.on_watchpoint, heap.checks);
  for (bpf_program* program : {all.on_site, all.on_return, all.on_session, all.on_clock_tick}) {
    if (options_.heap) bpf_program__set_autoload(program, false);
  }

  if (tracer_bpf__load(skeleton) == 0 && tracer_bpf__attach(skeleton) == 0) {
    return absl::OkStatus();
  }
  const bool out_of_memory = errno == ENOMEM;
  const absl::Status failure = ErrnoError("the kernel rejected the BPF programs");
  RETURN_IF_ERROR(CheckKernelTypes());
  return WithRemedy(failure, out_of_memory
                                 ? "lower --buffer-size or --max-contexts"
                                 : "they need Linux 6.1 or later; TRACER_BPF_LOG=1 shows more");
}

// The scheduler's own tracepoint came with Linux 6.16. Before that, the first place where a thread
// is sure to pass is the end of its system call, which costs all system calls a little.
absl::Status Programs::AttachResumption() {
  tracer_bpf& skeleton = *loaded_->skeleton;
  bpf_link*& link = skeleton.links.on_resume;
  if (options_.links == LinkKind::kSession)
    link = bpf_program__attach_raw_tracepoint(skeleton.progs.on_resume, "sched_exit_tp");
  skeleton.bss->trace_control.resumes_in_scheduler = link != nullptr ? 1 : 0;
  if (link == nullptr)
    link = bpf_program__attach_raw_tracepoint(skeleton.progs.on_resume, "sys_exit");
  if (link != nullptr) return absl::OkStatus();
  return WithRemedy(ErrnoError("cannot see threads resume"), "use --no-waits");
}

absl::Status Programs::Connect() {
  const auto& maps = loaded_->skeleton->maps;
  RETURN_IF_ERROR(loaded_->sites.Map(maps.sites));
  RETURN_IF_ERROR(loaded_->contexts.Map(maps.contexts));
  RETURN_IF_ERROR(loaded_->frame_cells.Map(maps.frame_cells));
  RETURN_IF_ERROR(loaded_->accounts.Map(maps.accounts));
  RETURN_IF_ERROR(loaded_->brief_waits.Map(maps.brief_waits));
  ASSIGN_OR_RETURN(loaded_->records, Ring::Open(maps.records));
  ASSIGN_OR_RETURN(loaded_->stack_records, Ring::Open(maps.stack_records));
  ASSIGN_OR_RETURN(loaded_->notices, Ring::Open(maps.notices));
  ASSIGN_OR_RETURN(loaded_->remap_notices, Ring::Open(maps.remap_notices));
  if (options_.reads_floats) {
    ASSIGN_OR_RETURN(loaded_->preemption_requests, Ring::Open(maps.preemption_requests));
    ASSIGN_OR_RETURN(loaded_->preempter, Preempter::Start(*loaded_->preemption_requests));
  }
  const auto& all = loaded_->skeleton->progs;
  const auto& stand_ins = loaded_->skeleton->bss->trace_control.stand_ins;
  NamePair(all.on_exec, all.on_exec_again, stand_ins[EVENT_EXEC], loaded_->skipped_events.execs);
  NamePair(all.on_thread_exit, all.on_thread_exit_again, stand_ins[EVENT_EXIT],
           loaded_->skipped_events.exits);
  loaded_->views = std::make_unique<Loaded::Views>(*loaded_);
  return absl::OkStatus();
}

Programs::~Programs() {
  if (loaded_->skeleton == nullptr) return;
  loaded_->preempter.reset();
  // The kernel waits for a grace period if the first of a tracepoint's two programs goes first.
  auto& links = loaded_->skeleton->links;
  for (bpf_link** link : {&links.on_exec_again, &links.on_thread_exit_again, &links.on_fork,
                          &links.on_exec, &links.on_thread_exit})
    bpf_link__destroy(std::exchange(*link, nullptr));
  tracer_bpf__destroy(loaded_->skeleton);
}

Programs::Handlers Programs::handlers() const {
  const auto& all = loaded_->skeleton->progs;
  const auto fd_of = [](const bpf_program* program) {
    return std::max(bpf_program__fd(program), -1);
  };
  return {.on_site = fd_of(all.on_site),
          .on_return = fd_of(all.on_return),
          .on_session = fd_of(all.on_session),
          .on_gate = fd_of(all.on_gate),
          .on_clock_tick = fd_of(all.on_clock_tick),
          .on_heap_site = fd_of(all.on_heap_site),
          .on_page_fault = fd_of(all.on_page_fault),
          .on_watchpoint = fd_of(all.on_watchpoint)};
}

Phase& Programs::phase() { return loaded_->views->phase; }
Accounts& Programs::accounts() { return loaded_->views->accounts; }
Gates& Programs::gates() { return loaded_->views->gates; }
HeapControl& Programs::heap() { return loaded_->views->heap; }
ProcessTable& Programs::processes() { return loaded_->views->processes; }
SiteTable& Programs::sites() { return loaded_->views->sites; }
StubTable& Programs::stubs() { return loaded_->stubs; }
KernelMap<uint64_t, python_layout>& Programs::python_layouts() {
  return loaded_->views->python_layouts;
}
ValueLayouts& Programs::value_layouts() { return loaded_->views->value_layouts; }
SkippedEvents& Programs::skipped_events() { return loaded_->skipped_events; }
const Counters& Programs::counters() const { return loaded_->views->counters; }
const ContextTable& Programs::contexts() const { return loaded_->views->contexts; }
Ring& Programs::records() { return *loaded_->records; }
Ring& Programs::stack_records() { return *loaded_->stack_records; }
Ring& Programs::notices() { return *loaded_->notices; }
Ring& Programs::remap_notices() { return *loaded_->remap_notices; }

std::map<std::string, WaitSum> Programs::BriefWaits() const {
  return AddUpBriefWaits(loaded_->brief_waits.values());
}

Programs::InProgress Programs::CloseWhatIsOpen(uint64_t stop_ns) {
  InProgress open;
  auto frames = BpfHashMap<frame_key, open_frame>(loaded_->skeleton->maps.spilled_frames).Entries();
  for (const frame_cell& cell : loaded_->frame_cells.values()) {
    if (cell.key.slot != 0) frames.emplace_back(cell.key, cell.frame);
  }
  const bool may_have_missed_exits = skipped_events().Count().exits > 0;
  std::vector<thread_state> threads;
  absl::flat_hash_set<std::pair<pid_t, pid_t>> live_threads;
  for (const auto& [task, thread] : loaded_->views->thread_map.Entries()) {
    threads.push_back(thread);
    const std::pair<pid_t, pid_t> ids(thread.current.pid, thread.tid);
    if (may_have_missed_exits && thread.tid != 0 && !ThreadExists(ids.first, ids.second)) continue;
    live_threads.insert(ids);
    open.all_pauses[{thread.current.pid, thread.tid}] = AllPausesUpTo(stop_ns, thread);
    if (std::optional<OpenWait> wait = OpenWaitOf(thread, stop_ns))
      open.waits.push_back(*std::move(wait));
  }
  const auto runs_on = [&](const frame_key& key, const open_frame& frame) {
    const auto pid = static_cast<pid_t>(key.pid);
    return live_threads.contains({pid, frame.tid}) &&
           !accounts().MayMissReturns(pid, frame.function);
  };
  open.calls = CloseOpenFrames(std::move(frames), threads, stop_ns, runs_on);
  return open;
}

absl::flat_hash_map<FunctionId, CountedPathSteps> Programs::PathSteps() const {
  absl::flat_hash_map<FunctionId, CountedPathSteps> functions;
  if (!options_.counts_paths) return functions;
  for (const auto& [key, step] :
       BpfHashMap<path_key, path_step>(loaded_->skeleton->maps.path_steps).Entries()) {
    functions[key.function].steps.push_back({.id = static_cast<uint16_t>(step.id),
                                             .parent = key.parent,
                                             .site = static_cast<uint16_t>(key.site - 1),
                                             .from = key.from,
                                             .to = key.to,
                                             .is_cut = key.to == PATH_CUT,
                                             .is_resumed = key.parent == PATH_RESUMED,
                                             .count = step.count});
  }
  for (FunctionId id = 0; id < kMostProbedFunctions; ++id) {
    const function_account& account = loaded_->accounts.values()[id];
    if (account.lost_branches > 0) functions[id].lost_branches = account.lost_branches;
    if (account.path_steps >= MAX_PATH_STEPS) functions[id].has_too_many = true;
  }
  return functions;
}

}  // namespace tracer
