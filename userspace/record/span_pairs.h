// Pairs the hits of the two USDT probes of a span. An end belongs to the latest start on its thread
// that has none yet, so spans may nest, and a start that never ends harms no other.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "probes/records.h"
#include "profile/incidents.h"

namespace tracer {

struct PairedSpan {
  FunctionId span = 0;
  CallRecord call;  // It has no context.
  CallValues values;
};

class SpanPairs {
 public:
  // For each hit, before the other two.
  void NoteLosses(const ValuesRecord& hit);
  void Begin(FunctionId span, const ValuesRecord& hit, std::vector<Value> arguments);
  std::optional<PairedSpan> End(FunctionId span, const ValuesRecord& hit, const Value& result);

  void ForgetThread(const TaskIds& task);
  // When the recording stops: those whose start was their latest hit. `pauses` are all that each
  // live thread has had by then.
  std::vector<PairedSpan> EndAll(uint64_t stop_ns, const std::map<TaskIds, Pauses>& pauses);

  // By span: how many starts are known to have had no end.
  const std::map<FunctionId, uint64_t>& unended() const { return unended_; }
  // And how many ends had no start.
  const std::map<FunctionId, uint64_t>& unstarted() const { return unstarted_; }

 private:
  struct Start {
    uint64_t time_ns = 0;
    Pauses pauses;
    std::vector<Value> arguments;
  };
  struct Starts {
    std::deque<Start> open;
    bool latest_hit_was_start = false;
  };
  struct OfThread {
    uint32_t lost_events = 0;
    std::map<FunctionId, Starts> spans;
  };

  static PairedSpan Pair(FunctionId span, const TaskIds& task, Starts& starts, uint64_t end_ns,
                         Pauses pauses);

  std::map<TaskIds, OfThread> threads_;
  std::map<FunctionId, uint64_t> unended_;
  std::map<FunctionId, uint64_t> unstarted_;
};

}  // namespace tracer
