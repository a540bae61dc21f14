// Counters and latency histograms in Prometheus's text format.
#pragma once

#include <map>
#include <string>

#include "profile/profile.h"

namespace tracer {

// All counters only grow, and at most `most_functions` have series of their own.
class PrometheusMetrics {
 public:
  // `name` tells these series from those of other recordings on the host.
  PrometheusMetrics(std::string name, size_t most_functions)
      : name_(std::move(name)), most_functions_(most_functions) {}

  // Takes what was measured since the last time.
  void Add(const Profile& interval);
  std::string Render(int64_t now_unix_ns, bool is_recording) const;

 private:
  struct Counters {
    uint64_t calls = 0;
    uint64_t exclusive_ns = 0;
    uint64_t cpu_ns = 0;
    uint64_t duration_ns = 0;
    std::map<uint64_t, uint64_t> calls_below;  // By the end of their bucket.
    bool throttled = false;
  };

  std::string name_;
  size_t most_functions_;
  std::map<std::string, Counters> functions_;  // By their labels.
  std::map<std::string, uint64_t> events_;     // By their labels, as is the next.
  std::map<std::string, WaitSum> waits_;
  uint64_t lost_calls_ = 0;
  uint64_t gaps_ = 0;
  uint64_t overhead_ns_ = 0;
};

}  // namespace tracer
