// Real programs with real work to do.
#pragma once

#include <set>
#include <string>

#include "profile/profile.h"
#include "tests/support/process.h"

namespace tracer::test {

// Private copies in `folder`, with work that takes about that long untraced.
Words PythonWorkload(const TempFolder& folder, double seconds);
Words SqliteWorkload(const TempFolder& folder, double seconds);

double SecondsToRun(const Words& command, const TempFolder& folder);

struct TracedRun {
  double seconds = 0;  // From the release of the command to its exit.
  double arming_seconds = 0;
  double teardown_seconds = 0;
  double cpu_seconds = 0;  // Of the command and tracer together.
  double megabytes = 0;
  double file_kilobytes = 0;
  Profile profile;

  double SecondsInProbes() const;
  double PercentExact() const;
  // Among the first 15 of the default report.
  double CountRanked(const std::set<std::string>& symbols) const;
};

uint64_t CallsOf(const Profile& profile, const std::string& name);

// Leaves tracer.trace in `folder`.
TracedRun RunTraced(const Words& options, const Words& command, const TempFolder& folder);

// The ten functions with the most samples in `perf record`, and how long the command took.
std::set<std::string> PerfsTopTen(const Words& command, const TempFolder& folder, double& seconds);

}  // namespace tracer::test
