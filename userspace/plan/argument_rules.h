// What --arg asks for, and what that comes to for one function or USDT probe.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "code/signature.h"

namespace tracer {

constexpr size_t kMostArguments = 12;

struct ArgumentRule {
  static constexpr size_t kResult = 0;

  std::string as_given;
  std::string pattern;
  size_t position = kResult;  // From 1.
  ValueType type;
};

// "GLOB:N=TYPE"
absl::StatusOr<ArgumentRule> ParseArgumentRule(const std::string& text);

// Makes a signature record nothing.
void LeaveOutAll(Signature& signature);

// Without debug information, `rules` must be all of the function's, since each says where the later
// arguments are. Returns for each rule why it does not apply, or OK.
std::vector<absl::Status> ApplyArgumentRules(absl::Span<const ArgumentRule* const> rules,
                                             Signature& signature);

}  // namespace tracer
