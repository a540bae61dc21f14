#include "record/flight_recorder.h"

#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "profile/arithmetic.h"
#include "record/rotation.h"

namespace tracer {
namespace {

constexpr size_t kMostRecentBytes = 16 * kMebibyte;
constexpr uint64_t kLongestMemoryNs = 60'000'000'000;
// How much of the time before a slow call a snapshot has.
constexpr uint64_t kLeadUpNs = 5'000'000'000;

}  // namespace

void FlightRecorder::AddChunk(ChunkKind kind, absl::string_view message) {
  if (const absl::StatusOr<absl::string_view> chunk = encoder_.Encode(kind, message); chunk.ok())
    absl::StrAppend(&current_.chunks, *chunk);
}

void FlightRecorder::AddCall(const Call& call, bool is_kept) {
  const FunctionInfo& function = profile_.functions[profile_.contexts[call.context].function];
  const bool is_slow = function.too_slow_ns && call.undisturbed_ns() > *function.too_slow_ns;
  if (is_kept || is_slow) calls_.Add(call);
  if (calls_.is_full()) AddChunk(ChunkKind::kCalls, calls_.Take());
  if (!is_slow) return;
  if (!slow_) slow_ = {call, call.start_ns, call.end_ns()};
  if (call.undisturbed_ns() > slow_->slowest.undisturbed_ns()) slow_->slowest = call;
  slow_->slowest.values = nullptr;
  slow_->first_start_ns = std::min(slow_->first_start_ns, call.start_ns);
  ++slow_->count;
}

void FlightRecorder::AddUpdate(const Measurements& measured, const ClockSamples& samples,
                               const Incidents& incidents) {
  if (calls_.size() > 0) AddChunk(ChunkKind::kCalls, calls_.Take());
  AddChunk(ChunkKind::kProfileUpdate, UpdateEncoder::EncodeMeasured(measured, samples, incidents));
}

void FlightRecorder::DropOldest() {
  bytes_ -= intervals_.front().chunks.size();
  intervals_.pop_front();
}

void FlightRecorder::EndInterval(const RunState& state) {
  current_.chunks.shrink_to_fit();
  bytes_ += current_.chunks.size();
  intervals_.push_back(std::exchange(current_, {state}));
  while (intervals_.size() > 1 &&
         (bytes_ > kMostRecentBytes ||
          (!slow_ && state.elapsed_ns - intervals_[1].from.elapsed_ns > kLongestMemoryNs))) {
    DropOldest();
  }
}

void FlightRecorder::Clear() {
  while (!intervals_.empty()) DropOldest();
}

absl::Status FlightRecorder::Write(UniqueFd file, const SlowCalls& slow,
                                   const std::string& reason) {
  auto first = intervals_.begin();
  while (first + 1 != intervals_.end() &&
         first[1].from.elapsed_ns <= Minus(slow.first_start_ns, kLeadUpNs)) {
    ++first;
  }
  // In the profile's own place, since a copy of all definitions would cost more than the rest.
  auto own = std::tuple(profile_.run, profile_.losses, profile_.gaps,
                        std::exchange(profile_.processes, {}));
  const absl::Cleanup restore = [&] {
    std::tie(profile_.run, profile_.losses, profile_.gaps, profile_.processes) = std::move(own);
  };
  DescribeInterval(first->from, current_.from, profile_);
  RunInfo& run = profile_.run;
  run.arming_ns = run.arming_overhead_ns = 0;
  run.complete = false;
  run.notes.push_back(absl::StrCat("This snapshot was saved because ", reason, "."));
  if (run.offset_ns > slow.first_start_ns) {
    run.notes.emplace_back(
        run.offset_ns > slow.first_end_ns
            ? "Some slow calls are missing, as memory ran out first; lower --snapshot-gap."
            : "A slow call began before all that was in memory, so its start lacks detail.");
  }
  TraceWriter writer(std::move(file), profile_);
  for (; first != intervals_.end(); ++first) writer.WriteEncoded(first->chunks);
  run.complete = true;
  writer.WriteUpdate({}, {.inlined = profile_.samples.inlined});
  return writer.status();
}

absl::StatusOr<std::string> FlightRecorder::Save() {
  const SlowCalls slow = std::exchange(slow_, std::nullopt).value();
  next_allowed_ns_ = current_.from.elapsed_ns + options_.least_gap_ns;
  const FunctionInfo& function =
      profile_.functions[profile_.contexts[slow.slowest.context].function];
  const std::string reason = absl::StrCat(
      BriefName(function.name), " took ", FormatDuration(slow.slowest.undisturbed_ns()),
      slow.count > 1 ? ", the longest of " + Counted(slow.count, "slow call") : "");
  const std::string path =
      RotatedPath(output_, profile_.run.started_unix_ns + current_.from.elapsed_ns);
  const absl::Status saved = files_.CreateOutput(
      path, [&](UniqueFd file) { return Write(std::move(file), slow, reason); });
  if (!saved.ok()) return WithContext(saved, reason, ", but no snapshot was saved");
  saved_.push_back(path);
  std::string message = absl::StrCat(reason, "; saved ", path);
  if (saved_.size() <= options_.files_kept) return message;
  files_.TryAccess([this] { unlink(saved_.front().c_str()); });
  absl::StrAppend(&message, ", and removed ", saved_.front());
  saved_.pop_front();
  return message;
}

}  // namespace tracer
