// Loads the BPF programs, and hands out typed views of the memory that they share with us.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "probes/accounts.h"
#include "probes/context_table.h"
#include "probes/counters.h"
#include "probes/gates.h"
#include "probes/heap_events.h"
#include "probes/links.h"
#include "probes/open_calls.h"
#include "probes/path_steps.h"
#include "probes/phase.h"
#include "probes/process_table.h"
#include "probes/ring.h"
#include "probes/site_table.h"
#include "probes/skipped_events.h"
#include "probes/stub_table.h"
#include "probes/value_layouts.h"
#include "probes/wait_records.h"

struct python_layout;

namespace tracer {

struct HeapOptions {
  bool sees_all = false;  // Otherwise allocations are sampled by bytes.
  bool checks = false;
  bool finds_duplicates = false;
  bool may_patch = true;
};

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
  bool patches = false;
  bool copies_stacks = true;
  bool samples_event = false;
  bool reads_floats = false;
  bool records_waits = true;
  uint32_t wait_spacing_ns = 4'000'000;  // See bpf/waits.bpf.h.
  std::optional<HeapOptions> heap;
};

class Programs {
 public:
  static absl::StatusOr<std::unique_ptr<Programs>> Load(const ProgramOptions& options);

  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  const ProgramOptions& options() const { return options_; }

  // The descriptors of the programs that links run; -1 for one that this kernel does not need.
  struct Handlers {
    int on_site = -1;
    int on_return = -1;
    int on_session = -1;
    int on_gate = -1;
    int on_clock_tick = -1;
    int on_heap_site = -1;
    int on_page_fault = -1;
    int on_watchpoint = -1;

    std::vector<int> OfProbes() const {
      std::vector<int> loaded = {on_site, on_return, on_session, on_gate, on_heap_site};
      std::erase(loaded, -1);
      return loaded;
    }
  };
  Handlers handlers() const;

  Phase& phase();
  Accounts& accounts();
  Gates& gates();
  HeapControl& heap();
  ProcessTable& processes();
  SiteTable& sites();
  StubTable& stubs();
  ValueLayouts& value_layouts();
  // By the `image_ns` of a TracedProcess.
  KernelMap<uint64_t, python_layout>& python_layouts();
  SkippedEvents& skipped_events();
  const Counters& counters() const;
  const ContextTable& contexts() const;
  // By reason, from the start of the run.
  std::map<std::string, WaitSum> BriefWaits() const;

  // For DecodeRecord. It wakes its reader only as it fills, so drain it on a timer too.
  Ring& records();
  // Likewise, for DecodeStackRecord.
  Ring& stack_records();
  // These two are for DecodeNotice. The second has the waits before a remap, and nothing else.
  Ring& notices();
  Ring& remap_notices();

  struct InProgress {
    std::vector<ClosedCall> calls;
    std::vector<OpenWait> waits;
    std::map<TaskIds, Pauses> all_pauses;  // Of each live thread that has hit a probe.
  };
  // These two are for after the stop.
  InProgress CloseWhatIsOpen(uint64_t stop_ns);
  absl::flat_hash_map<FunctionId, CountedPathSteps> PathSteps() const;

 private:
  struct Loaded;

  explicit Programs(const ProgramOptions& options);
  absl::Status LoadSkeleton();
  absl::Status AttachResumption();
  absl::Status Connect();

  const ProgramOptions options_;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace tracer
