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
#include "record/run_state.h"
#include "record/sample_names.h"
#include "record/stack_reader.h"

namespace tracer {

struct OutputOptions {
  std::string path = "tracer.trace";
  uint64_t min_duration_ns = 0;
  bool keeps_calls = true;
  bool keeps_totals = true;  // Otherwise only the observer of intervals gets anything.
  Rotation rotation;
  SnapshotOptions snapshots;
};

// Gets a profile that holds only what was measured since the one before.
using IntervalObserver = std::function<void(const Profile& interval)>;

struct OutputServices {
  Programs& programs;
  ArmingThread& arming;
  FunctionCatalog& catalog;
  AddressSpaces& spaces;
  ProcessLog& process_log;
  Warnings& warnings;
  const std::function<void(absl::string_view)>& progress;
  HeapRecorder* heap;  // May be null.
};

class TraceOutput {
 public:
  // All arguments must outlive it. `profile` has the run's description so far.
  TraceOutput(const OutputOptions& options, const ArmingOptions& sampling, uint64_t start_ns,
              const OutputServices& services, Profile& profile, IntervalObserver observer);

  absl::Status Open();
  const std::string& path() const { return path_; }
  // Empty if there is none.
  std::string NewestSnapshot() const;
  size_t file_count() const { return file_count_; }
  Consumer::SampleTotals sample_totals() const { return consumer_->sample_totals(); }
  uint64_t copied_bytes() const { return stack_reader_->copied_bytes(); }
  uint64_t wait_records() const { return stack_reader_->wait_records(); }

  // Returns whether it has emptied the rings: see Ring::Drain.
  bool Drain();
  void Update(const RunState& state, const StubCounts& stubs);

  bool IsDueForRotation(uint64_t elapsed_ns) const;
  // After a failure, nothing more may be asked of it.
  absl::Status Rotate(const RunState& state, const StubCounts& stubs);

  // Once the probes have stopped. It ends the calls that are still open.
  absl::Status Close(const RunState& state, const StubCounts& stubs);

 private:
  enum class Naming { kWhatIsReady, kAll };

  void Update(const RunState& state, const StubCounts& stubs, Naming naming);
  Measurements TakeMeasurements(const StubCounts& stubs);
  ClockSamples TakeSamples(Naming naming, Incidents& incidents);
  void AddNotes();
  void WarnOfWatched(const RunState& state);
  void Keep(const Measurements& measured, ClockSamples samples, Incidents incidents = {});
  void SaveSnapshot();
  void ShowInterval(Measurements& measured, ClockSamples& samples, const RunState& state);
  void CloseSurplusModules(ProcessArmer& armer);
  void EndWhatIsOpen(uint64_t stop_ns);
  void AddPaths();
  absl::Status FinishFile(const RunState& state, const StubCounts& stubs);
  absl::Status CreateFile(const std::function<void(UniqueFd)>& begin);

  const OutputOptions& options_;
  const ArmingOptions& sampling_;
  const uint64_t start_ns_;
  Programs& programs_;
  ArmingThread& arming_;
  FunctionCatalog& catalog_;
  AddressSpaces& spaces_;
  ProcessLog& process_log_;
  Warnings& warnings_;
  const std::function<void(absl::string_view)>& progress_;
  HeapRecorder* const heap_;
  Profile& profile_;
  const IntervalObserver observer_;
  UserFiles files_;
  std::optional<TraceWriter> writer_;
  std::optional<FlightRecorder> flight_recorder_;
  std::optional<Consumer> consumer_;
  std::optional<StackReader> stack_reader_;
  SampleNamer namer_;
  std::string path_;
  size_t file_count_ = 0;
  uint64_t opening_bytes_ = 0;
  size_t opening_threads_ = 0;
  uint64_t lost_samples_ = 0;  // These six are as of the latest update.
  uint64_t stackless_samples_ = 0;
  uint64_t lost_sampled_events_ = 0;
  uint64_t lost_process_records_ = 0;
  std::map<std::string, WaitSum> brief_waits_;
  std::map<FunctionId, uint64_t> event_counts_;
  bool has_stopped_ = false;
  // As of the start of this file, and of the latest update.
  RunState file_start_;
  RunState latest_;
};

}  // namespace tracer
