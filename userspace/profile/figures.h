// From what was measured to what is reported.
//
// Every time here is a sum of the same parts: each context's CPU time, blocked time and runnable
// time. That is why the figures agree: a callee never outlasts its caller, and no time of a
// function exceeds its inclusive time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "profile/arithmetic.h"
#include "profile/context_times.h"
#include "profile/profile.h"
#include "profile/quality.h"
#include "profile/sample_fitting.h"
#include "profile/stack_tree.h"

namespace tracer {

struct Figures {
  uint64_t calls = 0;
  uint64_t recursive_calls = 0;  // Among `calls`, as are the next three.
  uint64_t timed_calls = 0;
  uint64_t unwound_calls = 0;
  uint64_t unfinished_calls = 0;
  Time inclusive;  // Of outermost calls only.
  Time exclusive;
  Quality calls_quality = Quality::kExact;

  std::optional<Pauses> waits;  // Within the exclusive time,
  Pauses inclusive_waits;       // and within the inclusive time.
  uint64_t probe_cost_ns = 0;   // In the raw inclusive time.

  // In its own code. Unlike exclusive time these never contain that of a callee which the sampler
  // saw, or time in which the thread was runnable, so those of all functions add up to the whole.
  Time cpu;
  Time blocked;
  Time self;                // The sum of those two.
  bool by_samples = false;  // `cpu` owes more to samples than to probes.

  // The rest of the exclusive time.
  std::optional<uint64_t> OnCpuNs() const {
    if (!waits || !exclusive.ns) return std::nullopt;
    return Minus(*exclusive.ns, waits->waiting_ns());
  }
  // For the calls and times of threads.
  void Add(const Figures& other);
};

// What it takes to turn the raw time of a single call into one that agrees with these figures.
struct CallCorrection {
  uint64_t own_cost_ns = 0;
  uint64_t net_ns = 0;                // Of all calls together,
  uint64_t excess_ns = 0;             // which their records exceed by this much,
  uint64_t per_call_ns = 0;           // or fall short of by this much each.
  Quality quality = Quality::kExact;  // Of calls that were seen whole.
  bool saw_all_ends = true;           // Otherwise the histogram contains only some of the calls.
};

struct FunctionFigures : Figures {
  // With all beneath it: the width of its frames in a flame graph, and the part of that on a CPU.
  Time total;
  Time total_cpu;
  std::optional<uint64_t> sampled_ns;  // Its clock samples, just as they were counted.
  uint64_t events = 0;                 // Of --sample-event: in its own code,
  uint64_t inclusive_events = 0;       // and with all beneath it.
  CallCorrection correction;
};

struct Edge {
  FunctionId caller = 0;
  FunctionId callee = 0;
  uint64_t calls = 0;
  Time inclusive;  // Of outermost calls only, so a function's edges add up to its own.
  Quality calls_quality = Quality::kExact;
};

struct ThreadFunction {
  FunctionId function = 0;
  Figures figures;
};

struct ProfileFigures {
  std::vector<FunctionFigures> functions;  // By FunctionId.
  // By ContextId. One that folds has its figures in its ancestor. The inclusive time of a recursive
  // one is that of all beneath it.
  std::vector<Figures> contexts;
  std::vector<SampledPart> sampled;
  StackTree stacks;
  StackTree event_stacks;
  std::vector<Edge> edges;
  std::vector<CallCost> costs;  // By FunctionId: what probes added to a call in this run.
  std::vector<std::vector<ThreadFunction>> threads;  // By ThreadId.

  uint64_t total_events = 0;
  uint64_t total_ns = 0;  // Of all exclusive time.
  uint64_t total_self_ns = 0;
  uint64_t total_cpu_ns = 0;
  uint64_t runnable_ns = 0;
  uint64_t unattributed_ns = 0;  // CPU time in code with no name.
  uint64_t unsubtracted_ns = 0;  // Probe cost that would have taken times below zero.
};

// Raw figures owe nothing to clock samples.
ProfileFigures ComputeFigures(const Profile& profile, Times times = Times::kRaw);

}  // namespace tracer
