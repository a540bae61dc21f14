// What `diff`, `compare` and `history check` share.
#pragma once

#include <string>
#include <vector>

#include "analysis/comparison.h"
#include "analysis/heap_comparison.h"
#include "cli/command.h"

namespace tracer {

class ComparisonOutput {
 public:
  std::vector<Option> Options();
  const ComparisonOptions& options() const { return options_; }

  // Before any long work.
  absl::Status CheckPath() const;
  const std::string& path() const { return path_; }
  // Returns the exit status.
  absl::StatusOr<int> Show(const Comparison& comparison) const;
  absl::StatusOr<int> Show(const HeapComparison& comparison) const;

 private:
  enum class Format { kText, kJson, kMarkdown, kJunit, kHtml };

  ComparisonOptions options_;
  Format format_ = Format::kText;
  std::string path_;
};

}  // namespace tracer
