// Keeps the profile of a recording, and writes it into one trace file or a series of them.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/user_files.h"
#include "probes/programs.h"
#include "record/consumer.h"
#include "record/process_armer.h"
#include "record/rotation.h"
#include "record/sample_names.h"
#include "record/stack_reader.h"

namespace tracer {

struct OutputOptions {
  std::string path = "tracer.trace";
  uint64_t min_duration_ns = 0;
  bool keeps_calls = true;
  bool keeps_totals = true;  // Otherwise only the observer of intervals gets anything.
  Rotation rotation;
};

// Gets a profile that holds only what was measured since the one before.
using IntervalObserver = std::function<void(const Profile& interval)>;

// How things stand. All counts are from the start of the run.
struct RunState {
  uint64_t elapsed_ns = 0;
  uint64_t overhead_ns = 0;
  uint64_t budget_ns = 0;
  ArmingGaps gaps;
  StubCounts stubs;
};

struct OutputServices {
  Programs& programs;
  ArmingThread& arming;
  FunctionCatalog& catalog;
  AddressSpaces& spaces;
  ProcessLog& process_log;
  Warnings& warnings;
};

class TraceOutput {
 public:
  // All arguments must outlive it. `profile` has the run's description so far.
  TraceOutput(const OutputOptions& options, const ArmingOptions& sampling, uint64_t start_ns,
              const OutputServices& services, Profile& profile, IntervalObserver observer);

  absl::Status Open();
  const std::string& path() const { return path_; }
  size_t file_count() const { return file_count_; }
  Consumer::SampleTotals sample_totals() const { return consumer_->sample_totals(); }
  uint64_t copied_bytes() const { return stack_reader_->copied_bytes(); }

  void Drain();
  void Update(const RunState& state);

  bool IsDueForRotation(uint64_t elapsed_ns) const;
  // After a failure, nothing more may be asked of it.
  absl::Status Rotate(const RunState& state);

  // Once the probes have stopped. It ends the calls that are still open.
  absl::Status Close(const RunState& state);

 private:
  enum class Naming { kWhatIsReady, kAll };

  void Update(const RunState& state, Naming naming);
  ClockSamples TakeSamples(Naming naming);
  void AddNotesOnStacks();
  void Keep(const Measurements& measured, ClockSamples samples);
  void ShowInterval(Measurements& measured, ClockSamples& samples, const RunState& state,
                    const Losses& losses);
  void CloseSurplusModules(ProcessArmer& armer);
  void EndOpenCalls(uint64_t stop_ns);
  void AddPaths();
  absl::Status FinishFile(const RunState& state);
  absl::Status CreateFile(const std::function<void(UniqueFd)>& begin);

  const OutputOptions& options_;
  const ArmingOptions& sampling_;
  const uint64_t start_ns_;
  Programs& programs_;
  ArmingThread& arming_;
  FunctionCatalog& catalog_;
  AddressSpaces& spaces_;
  ProcessLog& process_log_;
  Profile& profile_;
  const IntervalObserver observer_;
  UserFiles files_;
  std::optional<TraceWriter> writer_;
  std::optional<Consumer> consumer_;
  std::optional<StackReader> stack_reader_;
  SampleNamer namer_;
  std::string path_;
  size_t file_count_ = 0;
  uint64_t opening_bytes_ = 0;
  uint64_t lost_samples_ = 0;  // These four are as of the latest update.
  uint64_t stackless_samples_ = 0;
  uint64_t lost_events_ = 0;
  uint64_t lost_process_records_ = 0;
  // As of the start of this file, and of the latest update.
  RunState file_start_;
  RunState latest_;
  Losses losses_before_file_;
  Losses latest_losses_;
};

}  // namespace tracer
