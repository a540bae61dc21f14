#include "probes/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/membarrier.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>

#include "base/status.h"
#include "probes/features.h"
#include "tracer_bpf.skel.h"

namespace tracer {
namespace {

template <typename Value>
absl::StatusOr<absl::Span<Value>> MapArray(const bpf_map* map) {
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
  skeleton_ = tracer_bpf__open();
  if (skeleton_ == nullptr) return ErrnoError("cannot open the BPF programs");
  skeleton_->rodata->trace_settings = {
      .pid_namespace_device = pid_namespace.st_dev,
      .pid_namespace_inode = pid_namespace.st_ino,
      .ring_bytes = options.ring_bytes,
      .max_depth = options.max_depth,
      .max_contexts = options.max_contexts,
      .uretprobes_may_nest_deeply = options.uretprobes_may_nest_deeply ? 1U : 0U,
  };
  const uint32_t contexts = FIRST_CONTEXT + options.max_contexts + SPARE_CONTEXTS;
  bpf_map__set_max_entries(skeleton_->maps.contexts, contexts);
  bpf_map__set_max_entries(skeleton_->maps.context_ids, contexts);
  bpf_map__set_max_entries(skeleton_->maps.records, options.ring_bytes);

  ExpectAttachType(skeleton_->progs.on_site, std::min(links_, LinkKind::kMulti));
  ExpectAttachType(skeleton_->progs.on_return, links_);
  ExpectAttachType(skeleton_->progs.on_session, links_);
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
  const int ring_fd = bpf_map__fd(skeleton_->maps.records);
  const auto on_record = [](void* self, void* record, size_t /*size*/) {
    (*static_cast<Programs*>(self)->handler_)(record);
    return 0;
  };
  ring_ = ring_buffer__new(ring_fd, on_record, this, nullptr);
  if (ring_ == nullptr) return ErrnoError("cannot map the ring buffer");

  // The ring itself is readable whenever it is not empty. Edges leave only the BPF side's wake-ups.
  wakeups_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{.events = EPOLLIN | EPOLLET};
  if (epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, ring_fd, &event) != 0) {
    return ErrnoError("cannot watch the ring buffer");
  }
  const bpf_program* for_returns =
      links_ == LinkKind::kSession ? skeleton_->progs.on_session : skeleton_->progs.on_return;
  holders_.emplace(
      links_, std::vector{bpf_program__fd(skeleton_->progs.on_site), bpf_program__fd(for_returns)});
  return absl::OkStatus();
}

Programs::~Programs() {
  holders_.reset();
  ring_buffer__free(ring_);
  Unmap(sites_);
  Unmap(contexts_);
  Unmap(frame_cells_);
  tracer_bpf__destroy(skeleton_);
}

LinkGroup Programs::RequestsFor(pid_t pid, absl::Span<const EncodedSite> sites) {
  const LinkKind plain = std::min(links_, LinkKind::kMulti);
  LinkGroup group;
  const auto add = [&](LinkKind kind, const bpf_program* program, const CodeAddress& place) {
    // By descriptor, so that the probes go into the very file that was decoded.
    std::string path = absl::StrCat("/proc/self/fd/", place.module->file().fd());
    const int program_fd = bpf_program__fd(program);
    if (group.empty() || group.back().path != path || group.back().program_fd != program_fd) {
      group.push_back({.kind = kind,
                       .program_fd = program_fd,
                       .path = std::move(path),
                       .pid = pid,
                       .on_return = program == skeleton_->progs.on_return});
    }
    group.back().file_offsets.push_back(place.module->file().CodeOffset(place.address).value_or(0));
    group.back().cookies.push_back(sites_used_);
  };
  for (const auto& [place, site] : sites) {
    sites_[sites_used_] = site;
    sites_[sites_used_].page_offset = place.address % PAGE_BYTES;
    const bool has_uretprobe = (site.flags & SITE_HAS_URETPROBE) != 0;
    if (has_uretprobe && links_ == LinkKind::kSession) {
      add(links_, skeleton_->progs.on_session, place);
    } else {
      if (has_uretprobe) add(plain, skeleton_->progs.on_return, place);
      add(plain, skeleton_->progs.on_site, place);
    }
    ++sites_used_;
  }
  return group;
}

std::vector<absl::StatusOr<LinkGroupId>> Programs::Attach(
    pid_t pid, absl::Span<const std::vector<EncodedSite>> site_lists) {
  std::vector<LinkGroup> groups;
  for (const std::vector<EncodedSite>& sites : site_lists) {
    if (sites.size() > sites_.size() - sites_used_) break;
    groups.push_back(RequestsFor(pid, sites));
  }
  std::vector<absl::StatusOr<LinkGroupId>> results = holders_->Attach(groups);
  results.resize(site_lists.size(), absl::ResourceExhaustedError("the table of probes is full"));
  return results;
}

void Programs::Stop() {
  std::atomic_ref(control().stopped).store(1);
  // Programs run inside RCU read sections, and this waits for all that have begun.
  syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
  holders_->DetachAll();
}

void Programs::Drain(const RecordHandler& handle) {
  epoll_event event{};
  epoll_wait(wakeups_.get(), &event, 1, 0);
  handler_ = &handle;
  ring_buffer__consume(ring_);
  handler_ = nullptr;
}

trace_control& Programs::control() const { return skeleton_->bss->trace_control; }

std::vector<std::pair<frame_key, open_frame>> Programs::OpenFrames() const {
  std::vector<std::pair<frame_key, open_frame>> frames;
  for (const frame_cell& cell : frame_cells_) {
    if (cell.key.slot != 0) frames.emplace_back(cell.key, cell.frame);
  }
  const int fd = bpf_map__fd(skeleton_->maps.spilled_frames);
  frame_key key{};
  for (const frame_key* previous = nullptr; bpf_map_get_next_key(fd, previous, &key) == 0;
       previous = &key) {
    open_frame frame{};
    if (bpf_map_lookup_elem(fd, &key, &frame) == 0) frames.emplace_back(key, frame);
  }
  return frames;
}

}  // namespace tracer
