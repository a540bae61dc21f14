// What the page of one trace shows. page/profile_data.js describes each member.
#pragma once

#include "absl/status/statusor.h"
#include "base/json.h"
#include "report/rows.h"
#include "tracefile/stored_calls.h"

namespace tracer {

absl::StatusOr<Json> ProfileForPage(const ReportRows& report, const StoredCalls& calls);

}  // namespace tracer
