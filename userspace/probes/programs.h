#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bpf/shared.h"
#include "probes/link_holders.h"
#include "probes/ring.h"
#include "probes/site_encoding.h"

struct bpf_program;
struct tracer_bpf;

namespace tracer {

struct ProgramOptions {
  LinkKind links = LinkKind::kSession;
  uint64_t ring_bytes = 16 << 20;  // A power of two, and at least a page.
  uint32_t max_depth = 0;
  uint32_t max_contexts = 1 << 18;
  bool uretprobes_may_nest_deeply = false;
  uint64_t cgroup_id = 0;
  bool system_wide = false;
  bool follows_forks = true;
  bool holds = false;  // Threads wait at gates.
  bool governed = false;
  bool jitter = false;
  bool records_values = false;
  bool counts_paths = false;
};

// A site that the programs know, and that can be armed in any number of processes.
struct DefinedSite {
  CodeAddress place;
  uint32_t index = 0;
  std::string code;  // The first bytes there, by which to tell if the file has been rewritten.
};
using SiteList = std::vector<DefinedSite>;

// One program of one process.
struct LinkTarget {
  pid_t pid = 0;  // 0 for every process.
  uint32_t execs = 0;
  pid_t live_thread = pid;
  // Descriptors of the files as this process has them. Other modules go by their own.
  absl::flat_hash_map<const Module*, int> files;
};

// The BPF programs in the kernel, with their maps and links.
class Programs {
 public:
  static absl::StatusOr<std::unique_ptr<Programs>> Load(const ProgramOptions& options);

  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  // Define, Attach and Pin are for one thread at a time; Detach is for any.
  absl::StatusOr<SiteList> Define(absl::Span<const EncodedSite> sites);
  // Each list is armed whole or not at all, and can be detached alone.
  std::vector<absl::StatusOr<LinkGroupId>> Attach(const LinkTarget& target,
                                                  absl::Span<const SiteList> lists);
  void Detach(absl::Span<const LinkGroupId> groups) { holders_->Detach(groups); }
  void DetachAndWait(absl::Span<const LinkGroupId> groups) { holders_->DetachAndWait(groups); }

  // Links that do nothing, but keep the breakpoints there for as long as they are open.
  absl::StatusOr<std::vector<UniqueFd>> Pin(const LinkTarget& target,
                                            absl::Span<const CodeAddress> places);
  // After either, the function's open frames end where they were last seen: in every process, or
  // in that one until it is forgotten.
  void NoteThrottled(uint32_t function);
  void NoteReplaced(pid_t pid, uint32_t function);
  void ForgetReplaced(pid_t pid);
  bool MayMissReturns(pid_t pid, uint32_t function) const;
  // Fails if the thread at that gate has given up waiting.
  bool AdvanceGate(const notice& waiting, gate_state from, gate_state to);

  // Samples the CPU clock of a thread, and of all threads and processes that it goes on to start.
  // A process's samples come only from those of its events that have the latest `made_ns`.
  absl::StatusOr<UniqueFd> Sample(pid_t thread, uint64_t period_ns, uint64_t made_ns) const;
  // For a hold, before it ends: other threads may be waiting for the one that is held.
  void AddSlowdown(uint64_t ns);

  // Probes do nothing before this, so that a running program is seen whole or not at all.
  void Begin();
  void Pause();
  // On return no probe changes anything any more.
  void Stop();
  bool HasStopped();
  // The probes go in the background.
  void DetachAll() { holders_->DetachAll(); }

  // The processes in scope. The programs add children, and remove what exits.
  absl::Status AddProcess(pid_t pid);
  void RemoveProcess(pid_t pid);
  // A thread that maps something over these waits at a gate. Give none once the process is gone.
  void SetCodeRanges(pid_t pid, std::vector<AddressRange> ranges);
  // The gate knows the ranges only roughly. Never waits for arming.
  bool MayHaveCodeWithin(pid_t pid, const AddressRange& range) const;
  bool HasProcesses() const;
  std::optional<traced_process> FindProcess(pid_t pid) const;
  std::vector<std::pair<pid_t, traced_process>> Processes() const;
  // At most this many were kept from the programs: see bpf/lifecycle.bpf.h. These two are for one
  // thread at a time.
  struct SkippedEvents {
    uint64_t forks_and_execs = 0;
    uint64_t exits = 0;
    bool operator==(const SkippedEvents&) const = default;
  };
  SkippedEvents CountSkippedEvents();
  void ForgetSkippedEvents();

  // Of call_record and thread_record. It wakes its reader only as it fills: drain on a timer too.
  Ring& records() { return *records_; }
  Ring& notices() { return *notices_; }
  Ring& remap_notices() { return *remap_notices_; }

  // These three change while the programs run.
  absl::Span<function_account> accounts() const { return accounts_; }
  trace_control& control() const;
  absl::Span<const call_context> contexts() const { return contexts_; }

  std::vector<std::pair<frame_key, open_frame>> OpenFrames() const;
  // Those that had hit a probe, and had not been seen to exit before Stop().
  std::vector<thread_state> ThreadsAtStop() const;
  std::vector<std::pair<path_key, path_step>> PathSteps() const;

 private:
  explicit Programs(LinkKind links) : links_(links) {}
  absl::Status LoadSkeleton(const ProgramOptions& options);
  absl::Status Connect();
  LinkGroup RequestsFor(const LinkTarget& target, const SiteList& sites) const;

  const LinkKind links_;
  tracer_bpf* skeleton_ = nullptr;
  std::unique_ptr<Ring> records_;
  std::unique_ptr<Ring> notices_;
  std::unique_ptr<Ring> remap_notices_;
  absl::Span<probe_site> sites_;
  // By their bytes, so that planning a module anew uses up no more of the table.
  absl::flat_hash_map<absl::string_view, uint32_t> site_indexes_;
  absl::Span<call_context> contexts_;
  absl::Span<frame_cell> frame_cells_;
  absl::Span<function_account> accounts_;
  std::optional<LinkHolders> holders_;
  absl::flat_hash_map<const bpf_program*, uint64_t> forgotten_skips_;
  mutable std::mutex code_ranges_mutex_;
  absl::flat_hash_map<pid_t, std::vector<AddressRange>> code_ranges_;
};

}  // namespace tracer
