// Laying calls out on tracks, in each of which they nest.
#pragma once

#include <string>
#include <vector>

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

// Each call appends to `out`.
class TimelineFormat {
 public:
  virtual ~TimelineFormat() = default;

  virtual void AddTrack(const Track& track, std::string& out) = 0;
  // Slices come in the order they end, but of two that begin together the outer comes first.
  virtual void AddSlice(const Track& track, FunctionId function, const Call& call,
                        std::string& out) = 0;
};

// In bounded memory. Calls are cut to the time range.
absl::Status WriteTimeline(const ExportInput& input, TimelineFormat& format, const Sink& sink);

}  // namespace tracer
