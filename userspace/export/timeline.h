// Laying calls and waits out on tracks, in each of which they nest.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "export/exports.h"

namespace tracer {

// A thread, or one more row for it: coroutines and goroutines overlap without nesting.
struct Track {
  uint32_t index = 0;
  uint32_t pid = 0;  // Both are made up where they would clash.
  uint32_t tid = 0;
  std::string process_name;
  std::string name;
  bool is_first_of_process = false;
};

// What a timeline shows beside calls: a wait, an event, or one end of an arrow.
struct TimelineMark {
  const char* category = "";
  std::string name;
  uint64_t start_ns = 0;
  uint64_t end_ns = start_ns;  // The same for an instant.
  Json details = Json::object();
  uint64_t arrow = 0;  // The same at both its ends. 0 for none.
  bool ends_arrow = false;
};

// Each call appends to `out`.
class TimelineFormat {
 public:
  virtual ~TimelineFormat() = default;

  virtual void AddTrack(const Track& track, std::string& out) = 0;
  // Slices come in the order they end, but of two that begin together the outer comes first.
  virtual void AddSlice(const Track& track, FunctionId function, const Call& call,
                        std::string& out) = 0;
  // Instants come in any order.
  virtual void AddMark(const Track& track, const TimelineMark& mark, std::string& out) = 0;
};

// Of all that the trace holds, only the waits are kept in memory. All is cut to the time range.
absl::Status WriteTimeline(const ExportInput& input, TimelineFormat& format, const Sink& sink);

}  // namespace tracer
