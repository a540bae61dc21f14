// *Incidents* are the single waits, samples and events of a run. Like calls, they are in the trace
// file and not in the profile. Their stacks are in a table that goes along with them.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "profile/profile.h"

namespace tracer {

// The thread need never have hit a probe, and so may have no ThreadId.
struct TaskIds {
  uint32_t pid = 0;
  uint32_t tid = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const TaskIds&) const = default;
};

struct Incident {
  TaskIds task;
  uint64_t start_ns = 0;  // From the start of the run, as is the next.
  // A goroutine changes threads. This is when its innermost traced call began, and 0 outside Go.
  uint64_t goroutine_call_ns = 0;
};

struct Wait : Incident {
  uint64_t duration_ns = 0;
  WaitCause cause;
  TaskIds waker;  // 0 unless that is a thread in the tracer's namespace.
  bool is_unfinished = false;

  uint64_t end_ns() const { return start_ns + duration_ns; }
};

struct TimedSample : Incident {
  StackId stack = kEmptyStack;
};

// A hit of a USDT probe.
struct Event : Incident {
  FunctionId probe = 0;
  std::vector<Value> arguments;
};

struct Incidents {
  std::string host;                   // Only where traces of several were merged.
  std::map<TaskIds, Thread> threads;  // Those that the waits and events name.
  std::vector<Wait> waits;
  std::vector<TimedSample> samples;
  std::vector<Event> events;

  bool empty() const { return waits.empty() && samples.empty() && events.empty(); }
  // Without a name if it has none here.
  Thread ThreadOf(const TaskIds& task) const {
    const auto found = threads.find(task);
    Thread thread = found == threads.end() ? Thread{task.pid, task.tid} : found->second;
    thread.host = host;
    return thread;
  }
};

}  // namespace tracer
