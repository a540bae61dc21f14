// Which functions -f, -x and -m ask for.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "binary/module.h"

namespace tracer {

struct Selection {
  std::vector<std::string> functions;
  std::vector<std::string> excluded;
  std::vector<std::string> modules;
};

struct SelectedFunction {
  const Module* module = nullptr;
  const FunctionSymbol* symbol = nullptr;
  absl::string_view name;  // Of its mangled names, the one that was asked for.
};

struct UnmatchedPattern {
  std::string option;  // "-f"
  std::string pattern;
  std::vector<std::string> near_names;

  // An exclusion with nothing to exclude loses no measurement.
  bool IsError() const { return option != "-x"; }
  std::string Describe() const;
};

struct SelectionResult {
  std::vector<SelectedFunction> functions;
  std::vector<UnmatchedPattern> unmatched;
};

// The first module is the executable.
SelectionResult Select(absl::Span<const Module* const> modules, const Selection& selection);

}  // namespace tracer
