#include "tracefile/call_codec.h"

#include <utility>

#include "base/status.h"
#include "trace.pb.h"
#include "tracefile/columns.h"
#include "tracefile/value_codec.h"

namespace tracer {

CallEncoder::CallEncoder() : columns_(std::make_unique<wire::Calls>()) {}
CallEncoder::CallEncoder(CallEncoder&& other) noexcept = default;
CallEncoder::~CallEncoder() = default;

void CallEncoder::Add(const Call& call) {
  const uint64_t end_ns = call.end_ns();
  columns_->add_context(call.context);
  columns_->add_thread(call.thread);
  columns_->add_end_step_ns(static_cast<int64_t>(end_ns - std::exchange(previous_end_ns_, end_ns)));
  columns_->add_inclusive_ns(call.inclusive_ns);
  columns_->add_exclusive_code(call.exclusive_ns == call.inclusive_ns ? 0 : call.exclusive_ns + 1);
  columns_->add_depth_step(
      static_cast<int32_t>(call.depth - std::exchange(previous_depth_, call.depth)));
  if (call.flags != 0) {
    columns_->add_flagged_row(size_);
    columns_->add_flags(call.flags);
  }
  columns_->add_tracer_ns(call.pauses.tracer_ns);
  if (call.pauses.waiting_ns() != 0) {
    columns_->add_waiting_row(size_);
    columns_->add_waiting_ns(call.pauses.waiting_ns());
    columns_->add_runnable_ns(call.pauses.runnable_ns);
    columns_->add_inflated_ns(call.pauses.inflated_ns);
  }
  if (call.values != nullptr) {
    wire::CallValues& out = *columns_->add_values();
    out.set_row(size_);
    for (const Value& value : call.values->arguments) EncodeValue(value, *out.add_arguments());
    EncodeValue(call.values->result, *out.mutable_result());
  }
  ++size_;
}

absl::string_view CallEncoder::Take() {
  columns_->SerializeToString(&message_);
  columns_->Clear();
  size_ = previous_end_ns_ = previous_depth_ = 0;
  return message_;
}

CallDecoder::CallDecoder() : columns_(std::make_unique<wire::Calls>()) {}
CallDecoder::~CallDecoder() = default;

// What only some calls have.
absl::Status CallDecoder::DecodeSparseColumns() {
  const wire::Calls& in = *columns_;
  const auto is_known = [this](uint32_t row) { return row < calls_.size(); };
  if (!std::ranges::all_of(in.flagged_row(), is_known) ||
      !std::ranges::all_of(in.waiting_row(), is_known) ||
      !std::ranges::all_of(in.values(), is_known, &wire::CallValues::row)) {
    return absl::DataLossError("details of an unknown call");
  }
  for (int i = 0; i < in.flags_size(); ++i) calls_[in.flagged_row(i)].flags = in.flags(i);
  for (int i = 0; i < in.waiting_ns_size(); ++i) {
    Call& call = calls_[in.waiting_row(i)];
    call.pauses = DecodePauses(in.waiting_ns(i), CellOrZero(in.runnable_ns(), i),
                               CellOrZero(in.inflated_ns(), i), call.pauses.tracer_ns)
                      .Within(call.inclusive_ns);
  }
  values_.clear();
  values_.reserve(in.values_size());
  for (const wire::CallValues& row : in.values()) {
    CallValues& values = values_.emplace_back();
    for (const wire::Value& value : row.arguments()) values.arguments.push_back(DecodeValue(value));
    values.result = DecodeValue(row.result());
    calls_[row.row()].values = &values;
  }
  return absl::OkStatus();
}

absl::StatusOr<absl::Span<const Call>> CallDecoder::Decode(absl::string_view message,
                                                           const Profile& profile) {
  wire::Calls& in = *columns_;
  if (!in.ParseFromArray(message.data(), static_cast<int>(message.size()))) {
    return absl::DataLossError("a malformed message");
  }
  const int rows = in.context_size();
  if (in.thread_size() != rows || in.end_step_ns_size() != rows || in.inclusive_ns_size() != rows ||
      in.exclusive_code_size() != rows || in.depth_step_size() != rows ||
      in.flags_size() != in.flagged_row_size() || in.waiting_ns_size() != in.waiting_row_size()) {
    return absl::DataLossError("uneven columns");
  }
  calls_.clear();
  calls_.reserve(rows);
  uint64_t end_ns = 0;
  uint32_t depth = 0;
  for (int i = 0; i < rows; ++i) {
    if (in.context(i) >= profile.contexts.size() || in.thread(i) >= profile.threads.size()) {
      return absl::DataLossError("a call of an unknown function or thread");
    }
    end_ns += in.end_step_ns(i);
    depth += in.depth_step(i);
    const uint64_t code = in.exclusive_code(i);
    calls_.push_back(
        {.start_ns = end_ns - in.inclusive_ns(i),
         .inclusive_ns = in.inclusive_ns(i),
         .exclusive_ns = code == 0 ? in.inclusive_ns(i) : code - 1,
         .context = in.context(i),
         .thread = in.thread(i),
         .depth = depth,
         .pauses = {.tracer_ns = std::min(CellOrZero(in.tracer_ns(), i), in.inclusive_ns(i))}});
  }
  RETURN_IF_ERROR(DecodeSparseColumns());
  return calls_;
}

}  // namespace tracer
