#pragma once

namespace tracer {

constexpr int kExitFailedCheck = 1;  // A regression, or a failed expectation.
constexpr int kExitError = 2;
constexpr int kExitTooNoisy = 3;
constexpr int kExitRecordError = 125;
constexpr int kExitSignalBase = 128;

}  // namespace tracer
