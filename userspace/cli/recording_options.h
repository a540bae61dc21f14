// What each option in options/recording_table.cc sets, for every command that records.
#pragma once

#include <vector>

#include "cli/command.h"
#include "experiment/child_recorder.h"
#include "record/recording.h"

namespace tracer {

// Those that decide what is probed, and how.
std::vector<Option> PlanningOptions(RecordOptions& options);

// Those, and all the others.
std::vector<Option> RecordingOptions(RecordOptions& options);

// For a command that records many runs: the options that it passes on, and those of the runs.
class RepeatedRecording {
 public:
  std::vector<Option> Options();

  bool is_exact() const { return checked_.exact; }
  bool CanSampleStacks() const;
  bool CanCountAll() const;
  const std::vector<std::string>& functions() const {
    return checked_.arming.plan.selection.functions;
  }
  absl::StatusOr<ChildRecorder> MakeRecorder() const;
  std::function<void(absl::string_view)> Progress() const;

 private:
  RecordOptions checked_;
  ChildRecorder::Options recorder_;
  bool quiet_ = false;
};

}  // namespace tracer
