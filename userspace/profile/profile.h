// What a recording measured.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/heap.h"
#include "profile/histogram.h"
#include "profile/ids.h"
#include "profile/paths.h"
#include "profile/stacks.h"
#include "profile/values.h"
#include "profile/waits.h"

namespace tracer {

struct ModuleInfo {
  std::string path;
  std::string build_id;
};

// What probes add to one call.
struct CallCost {
  uint32_t total_ns = 0;
  uint32_t inside_ns = 0;  // The part that its own time takes in. The rest is in its caller's.
  uint32_t entry_ns = 0;   // All that a call without a frame costs.
};

// Only a native function has machine code of its own. A span lies between two USDT probes, and has
// calls that stand apart from the call tree. Such a probe is listed too, as what its events name.
enum class FunctionKind { kNative, kInlined, kPython, kSpan, kUsdt };

struct FunctionInfo {
  std::string name;
  std::string symbol;
  std::vector<std::string> aliases;  // Mangled.
  std::string source_file;
  uint32_t module = 0;
  uint64_t file_offset = 0;
  uint32_t every = 1;
  bool armed_late = false;  // Calls may be missing: its first, or all in some process.
  CallCost cost;
  bool unprobed = false;        // Only the clock sampler saw it.
  bool changes_thread = false;  // Its waiting is not its thread's, and so not known.
  bool trivial = false;         // All the time measured in it is that of its probes.
  bool patched = false;         // In every process, so that children needed no arming for it.
  bool calls_unknown = false;   // It may call any function, as through a pointer.
  FunctionKind kind = FunctionKind::kNative;

  std::vector<std::string> parameters;  // Their names, if it has values. Some may be empty.
  bool is_watched = false;              // See plan/watching.h.
  std::optional<uint64_t> too_slow_ns;  // For --snapshot-over. The file does not have it.
  // These are learnt after it is defined.
  uint32_t source_line = 0;
  std::optional<uint64_t> throttled_at_ns;
  // From then on its stubs counted all its calls, but passed most of them over.
  std::optional<uint64_t> sparse_since_ns;
  bool calls_throttled = false;  // Its code calls a function that was throttled, or sparse.

  bool is_span() const { return kind == FunctionKind::kSpan; }
  // Those have no frames, so their time and their callees fall to their callers.
  bool has_unseen_calls() const { return throttled_at_ns || sparse_since_ns; }
};

struct SkippedFunction {
  std::string name;
  uint32_t module = 0;
  std::string reason;
};

// A function as called from one chain of callers. Its parent has a lower id.
struct Context {
  ContextId parent = kRootContext;
  FunctionId function = 0;
  FunctionId caller = kNoFunction;
  std::optional<ContextId> folds_into;  // The ancestor under which its callees appear.
  bool recursive = false;               // The function is already on the stack.
  uint16_t ancestors = 0;               // Only the reader of files counts them.
};

struct Thread {
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::string name;
  std::string command;  // Of its process. A thread that execs becomes another Thread.
  std::string host;     // Only where traces of several were merged.

  bool operator==(const Thread&) const = default;
};

// Time within calls in which their thread did not run the program's code.
struct Pauses {
  uint64_t blocked_ns = 0;   // All waiting, in a run that does not split it.
  uint64_t runnable_ns = 0;  // Preempted, or woken but not yet running.
  uint64_t tracer_ns = 0;    // Holds, and hits of probes.
  uint64_t inflated_ns = 0;  // The part of `blocked_ns` that tracing other threads may have caused.

  uint64_t waiting_ns() const { return blocked_ns + runnable_ns; }
  void Add(const Pauses& other) {
    blocked_ns += other.blocked_ns;
    runnable_ns += other.runnable_ns;
    tracer_ns += other.tracer_ns;
    inflated_ns += other.inflated_ns;
  }
  // Cut down to fit into that time, the tracer's part first.
  Pauses Within(uint64_t ns) const;
  bool operator==(const Pauses&) const = default;
};

inline constexpr std::array kPauseKinds = {&Pauses::blocked_ns, &Pauses::runnable_ns,
                                           &Pauses::tracer_ns, &Pauses::inflated_ns};

// One timed call.
struct Call {
  enum Flag : uint32_t {
    kUnwound = 1,     // Ended by an exception or longjmp.
    kUnfinished = 2,  // Its thread, or the recording, ended first.
    kEndUnseen = 4,   // It took at least this long.
  };

  uint64_t start_ns = 0;  // From the start of the run.
  uint64_t inclusive_ns = 0;
  uint64_t exclusive_ns = 0;
  ContextId context = 0;
  ThreadId thread = 0;
  uint32_t depth = 0;
  uint32_t flags = 0;
  // Within its inclusive time. They take in the probes of all calls beneath it, but not its own.
  Pauses pauses;
  const CallValues* values = nullptr;  // They last as long as its batch of calls.

  uint64_t end_ns() const { return start_ns + inclusive_ns; }
  // What histograms contain.
  uint64_t undisturbed_ns() const { return inclusive_ns - pauses.tracer_ns; }
};

// Calls that only a stub saw. Their sum over a function is exact. The rest is estimated from its
// timed calls, and the times take in what probes would have added.
struct PassedOver {
  uint64_t calls = 0;
  uint64_t inclusive_ns = 0;
  uint64_t exclusive_ns = 0;

  void Add(const PassedOver& other) {
    calls += other.calls;
    inclusive_ns += other.inclusive_ns;
    exclusive_ns += other.exclusive_ns;
  }
  bool operator==(const PassedOver&) const = default;
};

// Sums over the calls of one context. The times are those of the timed calls, which each sent a
// record, and of the unrecorded ones, which the kernel added up instead.
struct ContextTally {
  uint64_t calls = 0;
  uint64_t frameless_calls = 0;  // Untimed, and still part of the caller's exclusive time.
  uint64_t timed_calls = 0;
  uint64_t inclusive_ns = 0;
  uint64_t exclusive_ns = 0;
  uint64_t unwound_calls = 0;
  uint64_t unfinished_calls = 0;
  uint64_t end_unseen_calls = 0;
  uint64_t unrecorded_calls = 0;
  Pauses pauses;           // Within exclusive time, without the hits that a CallCost covers.
  Pauses pauses_of_calls;  // The sum over the timed calls.
  PassedOver passed_over;  // Not in any of the above.

  uint64_t measured_calls() const { return timed_calls + unrecorded_calls; }
  void AddTimed(const Call& call) {
    ++timed_calls;
    inclusive_ns += call.inclusive_ns;
    exclusive_ns += call.exclusive_ns;
    pauses_of_calls.Add(call.pauses);
    if (call.flags == 0) return;
    if ((call.flags & Call::kUnwound) != 0) ++unwound_calls;
    if ((call.flags & Call::kUnfinished) != 0) ++unfinished_calls;
    if ((call.flags & Call::kEndUnseen) != 0) ++end_unseen_calls;
  }
  void Merge(const ContextTally& other);
  bool operator==(const ContextTally&) const = default;
};

// Sums over the timed calls of one function on one thread.
struct ThreadTally {
  uint64_t timed_calls = 0;
  uint64_t inclusive_ns = 0;  // Of outermost calls.
  uint64_t exclusive_ns = 0;
  uint64_t root_waiting_ns = 0;  // Within the calls that had no traced caller.

  void Merge(const ThreadTally& other);
  bool operator==(const ThreadTally&) const = default;
};

// Sums over some span of a run. Those of two spans merge into those of both.
struct Measurements {
  absl::flat_hash_map<ContextId, ContextTally> contexts;
  absl::flat_hash_map<FunctionId, Histogram> durations;  // See Call::undisturbed_ns.
  absl::flat_hash_map<std::pair<ThreadId, FunctionId>, ThreadTally> threads;
  std::map<FunctionId, uint64_t> events;  // The hits of each USDT probe that is recorded.

  // Timed calls that one thread made in one context.
  void Add(ContextId id, const Context& context, ThreadId thread, const ContextTally& tally);
  void Merge(const Measurements& other);
};

// Ticks of the CPU clock in one function, under one traced context.
struct ContextSamples {
  ContextId context = kRootContext;
  FunctionId function = 0;
  uint64_t count = 0;
};

struct LineSamples {
  FunctionId function = 0;
  std::string file;
  uint32_t line = 0;
  std::string inlined;  // The function that the line is of, if that is not `function`.
  uint64_t count = 0;
};

// What --sample-event found. Each sample counts for the events since the one before.
struct EventSamples {
  std::string name;  // Empty without that option.
  SampledStacks stacks;
  uint64_t lost = 0;  // Events whose samples found no room.
};

struct ClockSamples {
  uint64_t period_ns = 0;  // 0 if the clock was not sampled.
  uint64_t in_probes = 0;
  uint64_t unattributed = 0;
  std::vector<ContextSamples> by_context;  // Add and Merge keep these two in order.
  std::vector<LineSamples> by_line;
  std::map<ContextId, uint64_t> unattributed_under;  // Those that have a context.
  SampledStacks stacks;    // They say only how the samples above divide among callers.
  uint64_t stackless = 0;  // Samples whose stacks found no room.
  EventSamples event;      // It takes the same way as the clock's.
  WaitTotals waits;        // Likewise, and its stacks are in the table of `stacks`.
  HeapProfile heap;        // Likewise.
  // The functions that were inlined at a place, the outermost first. They are looked up at the end.
  std::map<StackFrame, std::vector<FunctionId>> inlined;

  bool has_stacks() const { return !stacks.counts.empty(); }
  void Add(const ContextSamples& row);
  void Add(const LineSamples& row);
  void Merge(const ClockSamples& other);
  uint64_t CountOf(ContextId context, FunctionId function) const;
  // Marks the functions that any sample found, also as callers.
  void MarkFunctions(std::vector<bool>& occurs) const;
  // The outermost first, with those that were inlined. `table` may be any of this profile's.
  std::vector<FunctionId> FunctionsOn(const StackTable& table, StackId stack) const;
};

// Calls that were not measured in full.
struct Losses {
  uint64_t ring_full = 0;        // Only in the totals.
  uint64_t frames_full = 0;      // Counted, but not timed.
  uint64_t uretprobe_depth = 0;  // Likewise.
  uint64_t uncounted = 0;
  uint64_t contexts_full = 0;  // Counted and timed, but only the direct caller is known.

  uint64_t values = 0;  // Records of arguments or results.
  uint64_t events = 0;  // Counted, but not stored.

  uint64_t untimed() const { return frames_full + uretprobe_depth; }
  uint64_t total() const { return ring_full + untimed() + uncounted + values + events; }
};

inline constexpr std::array kLossKinds = {
    &Losses::ring_full,     &Losses::frames_full, &Losses::uretprobe_depth, &Losses::uncounted,
    &Losses::contexts_full, &Losses::values,      &Losses::events};

// How often code ran before it could be armed.
struct ArmingGaps {
  uint64_t processes = 0;
  uint64_t execs = 0;
  uint64_t library_changes = 0;
  uint64_t longest_ns = 0;
  // Otherwise only the functions that were armed late, and for processes also the unpatched ones.
  bool affect_all = false;

  uint64_t total() const { return processes + execs + library_changes; }
};

// A process, or the part of its life that one file covers.
struct ProcessRun {
  uint64_t id = 0;         // The same in all files of a recording. Unlike a pid, it is used once.
  uint64_t parent_id = 0;  // 0 if that is not traced.
  uint32_t pid = 0;
  uint64_t start_ns = 0;  // These two are from the start of the run.
  uint64_t end_ns = 0;
  uint64_t cpu_ns = 0;
  bool has_exited = false;
  std::string name;
  std::vector<std::string> command;  // The start of its last. Empty if it has only forked.
};

struct RunInfo {
  std::vector<std::string> command;
  std::string scope;  // What was attached to, such as "cgroup /a"; empty for a launched command.
  int64_t started_unix_ns = 0;
  uint64_t offset_ns = 0;  // From then to the start of this file, which --rotate options move.
  uint64_t duration_ns = 0;
  std::optional<int> exit_code;
  bool complete = false;       // The recording was closed in good order.
  std::vector<uint32_t> pids;  // Those launched or attached to at the start.
  std::string host;
  std::string kernel;
  std::string tracer_version;
  std::vector<std::string> options;  // As "--name=value".
  uint64_t overhead_ns = 0;          // The governor's estimate.
  uint64_t budget_ns = 0;            // What that was allowed to be. 0 with no budget.
  uint64_t arming_ns = 0;  // From the start of tracer to that of the run, where it attached,
  uint64_t arming_overhead_ns = 0;  // and what probes cost the target meanwhile.
  std::vector<std::string> notes;   // What a reader must know about omissions.
  bool splits_waiting = false;      // Into blocked and runnable time. Older traces do not.
  uint64_t unlisted_processes = 0;  // Past the limit on them, or lost.
};

struct Profile {
  RunInfo run;
  Losses losses;
  ArmingGaps gaps;
  std::vector<ModuleInfo> modules;
  std::vector<FunctionInfo> functions;
  std::vector<SkippedFunction> skipped;
  std::vector<Context> contexts;
  std::vector<Thread> threads;
  std::vector<ProcessRun> processes;
  Measurements measured;
  ClockSamples samples;
  std::vector<FunctionPaths> paths;  // With --paths, once the recording has ended.

  bool is_part_of_run = false;  // It contains only some threads.
  bool has_pauses = true;       // A part has them only if the trace contains every call.

  size_t CountProbed() const;  // Without spans.
};

// The calls that began, by FunctionId. Over a span of a run, Figures also has those that only
// ended.
std::vector<uint64_t> EntriesByFunction(const Profile& profile);

}  // namespace tracer
