// The git repository around the current folder.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tracer {

struct CommitInfo {
  std::string id;
  std::string date;  // As 2026-01-05.
  std::string subject;
};

// Runs git itself, as the user behind sudo: it knows every kind of repository and whose it is.
class Git {
 public:
  static absl::StatusOr<Git> Open();

  absl::StatusOr<std::string> CommitOf(const std::string& revision) const;
  // Whether a tracked file differs from HEAD.
  absl::StatusOr<bool> IsDirty() const;
  bool IsShallow() const;
  // The commits and all their ancestors, by the number of steps to them; first parents first.
  absl::StatusOr<std::vector<std::string>> NearestFirst(
      const std::vector<std::string>& commits) const;
  // Those of `wanted` that `range` contains, each before its parents.
  absl::StatusOr<std::vector<CommitInfo>> Describe(const std::string& range,
                                                   const std::vector<std::string>& wanted) const;

  // Names to object ids.
  absl::StatusOr<std::map<std::string, std::string>> Refs(const std::string& pattern) const;
  absl::Status SetRef(const std::string& name, const std::string& object) const;
  // Takes names and contents, and returns the id.
  absl::StatusOr<std::string> WriteTree(const std::map<std::string, std::string>& files) const;
  absl::StatusOr<std::string> ReadFileOfTree(const std::string& tree,
                                             const std::string& name) const;

 private:
  absl::StatusOr<std::string> Run(std::vector<std::string> arguments,
                                  absl::string_view input = "") const;
  absl::StatusOr<std::vector<std::string>> Lines(std::vector<std::string> arguments,
                                                 absl::string_view input = "") const;
  absl::StatusOr<std::string> OneLine(std::vector<std::string> arguments,
                                      absl::string_view input = "") const;
};

}  // namespace tracer
