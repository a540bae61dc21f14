#include "probes/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/status.h"
#include "probes/features.h"

// The analyser takes a function from a system header to free nothing.
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton free  // NOLINT(bugprone-reserved-identifier)
#endif
#include "tracer_bpf.skel.h"

namespace tracer {
namespace {

// A thread that was preempted in a hit may get no CPU for long, as under a cgroup's quota.
constexpr uint64_t kPatienceForHitsNs = 1'000'000'000;

template <typename Value>
absl::StatusOr<absl::Span<Value>> MapArray(const bpf_map* map) {
  static_assert(sizeof(Value) % 8 == 0, "the kernel rounds up the size of an element");
  const size_t count = bpf_map__max_entries(map);
  void* memory =
      mmap(nullptr, count * sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
  if (memory == MAP_FAILED) return ErrnoError("cannot map ", bpf_map__name(map));
  return absl::MakeSpan(static_cast<Value*>(memory), count);
}

template <typename Value>
void Unmap(absl::Span<Value> array) {
  if (!array.empty()) munmap(array.data(), array.size() * sizeof(Value));
}

// An entry that changes meanwhile may be missed or seen twice.
template <typename Key, typename Value>
std::vector<std::pair<Key, Value>> ReadHashMap(const bpf_map* map) {
  const int fd = bpf_map__fd(map);
  std::vector<std::pair<Key, Value>> entries;
  Key key{};
  for (const Key* previous = nullptr; bpf_map_get_next_key(fd, previous, &key) == 0;
       previous = &key) {
    Value value{};
    if (bpf_map_lookup_elem(fd, &key, &value) == 0) entries.emplace_back(key, value);
  }
  return entries;
}

uint64_t CountSkips(const bpf_program* program) {
  bpf_prog_info info{};
  uint32_t size = sizeof(info);
  bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
  return info.recursion_misses;
}

void ExpectAttachType(bpf_program* program, LinkKind kind) {
  bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(AttachTypeOf(kind)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Programs>> Programs::Load(const ProgramOptions& options) {
  SilenceLibbpf();
  std::unique_ptr<Programs> programs(new Programs(options.links));
  RETURN_IF_ERROR(programs->LoadSkeleton(options));
  RETURN_IF_ERROR(programs->Connect());
  return programs;
}

absl::Status Programs::LoadSkeleton(const ProgramOptions& options) {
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
  skeleton_ = tracer_bpf__open();
  if (skeleton_ == nullptr) return ErrnoError("cannot open the BPF programs");
  skeleton_->rodata->trace_settings = {
      .ring_bytes = options.ring_bytes,
      .cgroup_id = options.cgroup_id,
      .pid_namespace = static_cast<uint32_t>(pid_namespace.st_ino),
      .tracer_pid = static_cast<uint32_t>(getpid()),
      .max_depth = options.max_depth,
      .max_contexts = options.max_contexts,
      .uretprobes_may_nest_deeply = options.uretprobes_may_nest_deeply,
      .system_wide = options.system_wide,
      .follows_forks = options.follows_forks,
      .holds = options.holds,
      .links_die_with_main_thread = links_ == LinkKind::kPerfEvent,
      .governed = options.governed,
      .jitter = options.jitter,
      .records_values = options.records_values,
      .counts_paths = options.counts_paths,
  };
  const uint32_t contexts = FIRST_CONTEXT + options.max_contexts + SPARE_CONTEXTS;
  bpf_map__set_max_entries(skeleton_->maps.contexts, contexts);
  bpf_map__set_max_entries(skeleton_->maps.context_ids, contexts);
  bpf_map__set_max_entries(skeleton_->maps.records, options.ring_bytes);
  bpf_map__set_max_entries(skeleton_->maps.path_steps,
                           options.counts_paths ? MAX_ALL_PATH_STEPS : 1);

  ExpectAttachType(skeleton_->progs.on_site, std::min(links_, LinkKind::kMulti));
  ExpectAttachType(skeleton_->progs.on_gate, std::min(links_, LinkKind::kMulti));
  ExpectAttachType(skeleton_->progs.on_return, links_);
  ExpectAttachType(skeleton_->progs.on_session, links_);
  bpf_program__set_autoload(skeleton_->progs.on_cgroup_move, options.cgroup_id != 0);
  bpf_program__set_autoload(skeleton_->progs.on_signal, options.holds);
  bpf_program__set_autoload(skeleton_->progs.on_session, links_ == LinkKind::kSession);
  bpf_program__set_autoload(skeleton_->progs.on_return, links_ != LinkKind::kSession);

  if (tracer_bpf__load(skeleton_) == 0 && tracer_bpf__attach(skeleton_) == 0) {
    return absl::OkStatus();
  }
  const bool out_of_memory = errno == ENOMEM;
  const absl::Status failure = ErrnoError("the kernel rejected the BPF programs");
  RETURN_IF_ERROR(CheckKernelTypes());
  return WithRemedy(failure, out_of_memory
                                 ? "lower --buffer-size or --max-contexts"
                                 : "they need Linux 6.1 or later; TRACER_BPF_LOG=1 shows more");
}

absl::Status Programs::Connect() {
  ASSIGN_OR_RETURN(sites_, MapArray<probe_site>(skeleton_->maps.sites));
  ASSIGN_OR_RETURN(contexts_, MapArray<call_context>(skeleton_->maps.contexts));
  ASSIGN_OR_RETURN(frame_cells_, MapArray<frame_cell>(skeleton_->maps.frame_cells));
  ASSIGN_OR_RETURN(accounts_, MapArray<function_account>(skeleton_->maps.accounts));
  ASSIGN_OR_RETURN(records_, Ring::Open(bpf_map__fd(skeleton_->maps.records)));
  ASSIGN_OR_RETURN(notices_, Ring::Open(bpf_map__fd(skeleton_->maps.notices)));
  ASSIGN_OR_RETURN(remap_notices_, Ring::Open(bpf_map__fd(skeleton_->maps.remap_notices)));
  const bpf_program* for_returns =
      links_ == LinkKind::kSession ? skeleton_->progs.on_session : skeleton_->progs.on_return;
  holders_.emplace(
      links_, std::vector{bpf_program__fd(skeleton_->progs.on_site),
                          bpf_program__fd(skeleton_->progs.on_gate), bpf_program__fd(for_returns)});
  return absl::OkStatus();
}

Programs::~Programs() {
  holders_.reset();
  Unmap(sites_);
  Unmap(contexts_);
  Unmap(frame_cells_);
  Unmap(accounts_);
  if (skeleton_ == nullptr) return;
  // The kernel waits for a grace period if the first of a tracepoint's two programs goes first.
  auto& links = skeleton_->links;
  for (bpf_link** link : {&links.on_fork_again, &links.on_exec_again, &links.on_thread_exit_again})
    bpf_link__destroy(std::exchange(*link, nullptr));
  tracer_bpf__destroy(skeleton_);
}

absl::StatusOr<SiteList> Programs::Define(absl::Span<const EncodedSite> sites) {
  const auto bytes_of = [](const probe_site& site) {
    return absl::string_view(reinterpret_cast<const char*>(&site), sizeof(site));
  };
  constexpr size_t kLongestInstructionBytes = 15;
  SiteList list;
  for (auto [place, site] : sites) {
    const auto code =
        place.module->file().BytesAt(place.address).subspan(0, kLongestInstructionBytes);
    const Instruction probed = Decode(code, place.address).value_or(Instruction());
    site.page_offset = place.address % PAGE_BYTES;
    site.length = probed.length;
    if (probed.flow != Flow::kNext) site.flags |= SITE_BRANCHES;
    auto known = site_indexes_.find(bytes_of(site));
    if (known == site_indexes_.end()) {
      const uint32_t index = site_indexes_.size();
      if (index == sites_.size())
        return absl::ResourceExhaustedError("the table of probes is full");
      sites_[index] = site;
      known = site_indexes_.emplace(bytes_of(sites_[index]), index).first;
    }
    list.push_back({place, known->second, {code.begin(), code.end()}});
  }
  return list;
}

LinkGroup Programs::RequestsFor(const LinkTarget& target, const SiteList& sites) const {
  const LinkKind plain = std::min(links_, LinkKind::kMulti);
  const uint64_t owner = LINK_OWNER(target.pid, target.execs);
  LinkGroup group;
  std::vector<std::pair<const Module*, const bpf_program*>> keys;
  const auto add = [&](LinkKind kind, const bpf_program* program, const DefinedSite& site) {
    const Module* module = site.place.module;
    const size_t index = std::ranges::find(keys, std::pair(module, program)) - keys.begin();
    if (index == keys.size()) {
      keys.emplace_back(module, program);
      const auto file = target.files.find(module);
      group.push_back({.kind = kind,
                       .program_fd = program == nullptr ? -1 : bpf_program__fd(program),
                       // By descriptor, so that the probes go into the very file that was decoded.
                       .path = PathOfDescriptor(file == target.files.end() ? module->file().fd()
                                                                           : file->second),
                       .pid = kind == LinkKind::kPerfEvent ? target.live_thread : target.pid,
                       .on_return = program == skeleton_->progs.on_return});
    }
    group[index].file_offsets.push_back(module->file().CodeOffset(site.place.address).value_or(0));
    group[index].cookies.push_back(owner << 32 | site.index);
  };
  for (const DefinedSite& site : sites) {
    const probe_site& meaning = sites_[site.index];
    const bool has_uretprobe = (meaning.flags & SITE_HAS_URETPROBE) != 0;
    if ((meaning.actions & SITE_GATE) != 0) {
      add(plain, skeleton_->progs.on_gate, site);
    } else if (has_uretprobe && links_ == LinkKind::kSession) {
      add(links_, skeleton_->progs.on_session, site);
    } else {
      if (has_uretprobe) add(plain, skeleton_->progs.on_return, site);
      add(plain, skeleton_->progs.on_site, site);
    }
    // A multi link fires in all threads, but finds the process's memory through the main one.
    if (target.live_thread != target.pid && links_ != LinkKind::kPerfEvent) {
      add(LinkKind::kPerfEvent, nullptr, site);
    }
  }
  return group;
}

std::vector<absl::StatusOr<LinkGroupId>> Programs::Attach(const LinkTarget& target,
                                                          absl::Span<const SiteList> lists) {
  std::vector<LinkGroup> groups;
  for (const SiteList& sites : lists) groups.push_back(RequestsFor(target, sites));
  return holders_->Attach(groups);
}

absl::StatusOr<std::vector<UniqueFd>> Programs::Pin(const LinkTarget& target,
                                                    absl::Span<const CodeAddress> places) {
  std::vector<EncodedSite> sites;
  sites.reserve(places.size());
  for (const CodeAddress& place : places) sites.push_back({place, {.actions = SITE_PIN}});
  ASSIGN_OR_RETURN(const SiteList list, Define(sites));
  return CreateGroup(RequestsFor(target, list));
}

absl::StatusOr<UniqueFd> Programs::Sample(pid_t thread, uint64_t period_ns,
                                          uint64_t made_ns) const {
  return CreateClockEvent(thread, period_ns, bpf_program__fd(skeleton_->progs.on_clock_tick),
                          made_ns);
}

void Programs::AddSlowdown(uint64_t ns) { std::atomic_ref(control().slowdown_ns).fetch_add(ns); }

void Programs::Begin() { std::atomic_ref(control().phase).store(PHASE_RECORDING); }

void Programs::Pause() { std::atomic_ref(control().phase).store(PHASE_ARMING); }

bool Programs::HasStopped() { return std::atomic_ref(control().phase).load() == PHASE_STOPPED; }

void Programs::Stop() {
  std::atomic_ref(control().phase).store(PHASE_STOPPED);
  // After this each CPU sees the new phase, and we see which threads are in a hit.
  syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
  const auto any_is_in_hit = [this] {
    return std::ranges::any_of(ReadHashMap<uint64_t, thread_state>(skeleton_->maps.threads),
                               [](const auto& entry) { return entry.second.in_hit != 0; });
  };
  const uint64_t deadline_ns = MonotonicNs() + kPatienceForHitsNs;
  while (any_is_in_hit() && MonotonicNs() < deadline_ns) absl::SleepFor(absl::Milliseconds(1));
}

Programs::SkippedEvents Programs::CountSkippedEvents() {
  const auto& all = skeleton_->progs;
  const auto of_both = [this](const bpf_program* lead, const bpf_program* understudy) {
    return std::min(CountSkips(lead) - forgotten_skips_[lead],
                    CountSkips(understudy) - forgotten_skips_[understudy]);
  };
  return {of_both(all.on_fork, all.on_fork_again) + of_both(all.on_exec, all.on_exec_again),
          of_both(all.on_thread_exit, all.on_thread_exit_again)};
}

void Programs::ForgetSkippedEvents() {
  for (bpf_program* next = nullptr; (next = bpf_object__next_program(skeleton_->obj, next));)
    forgotten_skips_[next] = CountSkips(next);
}

absl::Status Programs::AddProcess(pid_t pid) {
  const uint64_t now_ns = MonotonicNs();
  const traced_process process{.added_ns = now_ns, .family = now_ns, .clock_made_ns = now_ns};
  if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.processes), &pid, &process, BPF_NOEXIST) !=
          0 &&
      errno != EEXIST) {
    return ErrnoError("cannot follow process ", pid);
  }
  return absl::OkStatus();
}

void Programs::RemoveProcess(pid_t pid) {
  bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.processes), &pid);
}

void Programs::SetCodeRanges(pid_t pid, std::vector<AddressRange> ranges) {
  const int map = bpf_map__fd(skeleton_->maps.code_of_processes);
  const std::lock_guard lock(code_ranges_mutex_);
  if (ranges.empty()) {
    code_ranges_.erase(pid);
    bpf_map_delete_elem(map, &pid);
    return;
  }
  code_ranges_[pid] = ranges;
  std::ranges::sort(ranges);
  // Most libraries lie side by side, so joining the closest takes in little else.
  while (ranges.size() > MAX_CODE_RANGES) {
    const auto gap_after = [&ranges](size_t i) { return ranges[i + 1].start - ranges[i].end; };
    size_t closest = 0;
    for (size_t i = 1; i + 1 < ranges.size(); ++i) {
      if (gap_after(i) < gap_after(closest)) closest = i;
    }
    ranges[closest + 1].start = ranges[closest].start;
    ranges.erase(ranges.begin() + static_cast<ptrdiff_t>(closest));
  }
  code_ranges code{};
  for (size_t i = 0; i < ranges.size(); ++i) code.ranges[i] = {ranges[i].start, ranges[i].end};
  bpf_map_update_elem(map, &pid, &code, BPF_ANY);
}

bool Programs::MayHaveCodeWithin(pid_t pid, const AddressRange& range) const {
  const std::lock_guard lock(code_ranges_mutex_);
  const auto known = code_ranges_.find(pid);
  return known == code_ranges_.end() ||
         std::ranges::any_of(known->second,
                             [&range](const AddressRange& code) { return code.Overlaps(range); });
}

void Programs::NoteThrottled(uint32_t function) {
  std::atomic_ref(control().any_may_miss_returns).store(1);
  std::atomic_ref(accounts_[function].throttled).store(1);
}

void Programs::NoteReplaced(pid_t pid, uint32_t function) {
  std::atomic_ref(control().any_may_miss_returns).store(1);
  std::atomic_ref(accounts_[function].replaced).store(1);
  std::atomic_ref(control().has_replaced_code[pid / 8]).fetch_or(1 << pid % 8);
}

void Programs::ForgetReplaced(pid_t pid) {
  std::atomic_ref(control().has_replaced_code[pid / 8]).fetch_and(~(1 << pid % 8));
}

bool Programs::MayMissReturns(pid_t pid, uint32_t function) const {
  const function_account& account = accounts_[function];
  return account.throttled != 0 ||
         (account.replaced != 0 && (control().has_replaced_code[pid / 8] >> pid % 8 & 1) != 0);
}

bool Programs::AdvanceGate(const notice& waiting, gate_state from, gate_state to) {
  uint32_t expected = waiting.ticket + from;
  return std::atomic_ref(control().gate_cells[waiting.ticket / GATE_STATES % GATE_CELLS])
      .compare_exchange_strong(expected, waiting.ticket + to);
}

bool Programs::HasProcesses() const {
  pid_t first = 0;
  return bpf_map_get_next_key(bpf_map__fd(skeleton_->maps.processes), nullptr, &first) == 0;
}

std::optional<traced_process> Programs::FindProcess(pid_t pid) const {
  traced_process process{};
  if (bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.processes), &pid, &process) != 0) {
    return std::nullopt;
  }
  return process;
}

std::vector<std::pair<pid_t, traced_process>> Programs::Processes() const {
  return ReadHashMap<pid_t, traced_process>(skeleton_->maps.processes);
}

trace_control& Programs::control() const { return skeleton_->bss->trace_control; }

std::vector<std::pair<frame_key, open_frame>> Programs::OpenFrames() const {
  auto frames = ReadHashMap<frame_key, open_frame>(skeleton_->maps.spilled_frames);
  for (const frame_cell& cell : frame_cells_) {
    if (cell.key.slot != 0) frames.emplace_back(cell.key, cell.frame);
  }
  return frames;
}

std::vector<thread_state> Programs::ThreadsAtStop() const {
  std::vector<thread_state> threads;
  for (const auto& [task, thread] : ReadHashMap<uint64_t, thread_state>(skeleton_->maps.threads))
    threads.push_back(thread);
  return threads;
}

std::vector<std::pair<path_key, path_step>> Programs::PathSteps() const {
  return ReadHashMap<path_key, path_step>(skeleton_->maps.path_steps);
}

}  // namespace tracer
