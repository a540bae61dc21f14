// A session file as plain tables of text, each part knowing where it came from.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tracer {

struct Node {
  enum class Kind { kText, kList, kTable };

  std::string key;
  std::string place;  // "session.toml:12", or "--set n=1".
  Kind kind = Kind::kText;
  std::string text;            // Numbers and booleans too.
  std::vector<Node> children;  // In the order of the file.
  bool is_literal = false;     // It came from --set, and has nothing to fill in.

  const Node* Find(absl::string_view name) const;
  Node* Find(absl::string_view name);
  // A list's items; anything else is its own only item.
  absl::Span<const Node> Items() const;
  std::vector<std::string> Keys() const;

  // "PLACE: MESSAGE".
  absl::Status Error(absl::string_view message) const;
  absl::Status Require(Kind wanted) const;
  // Fails, with a suggestion, at the first key that is not among them.
  absl::Status RequireKeysAmong(const std::vector<std::string>& known) const;
};

absl::StatusOr<Node> ParseDocument(absl::string_view text, const std::string& path);

// Applies "KEY=VALUE" to a variable, a matrix axis, STEP.KEY, or a key of [record] or of the file.
absl::Status ApplySetting(const std::string& setting,
                          const std::vector<std::string>& recording_keys, Node& document,
                          std::vector<std::string>& warnings);

}  // namespace tracer
