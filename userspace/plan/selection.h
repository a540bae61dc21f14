// Which functions -f, -x and -m ask for.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "binary/module.h"

namespace tracer {

struct Selection {
  std::vector<std::string> functions;
  std::vector<std::string> also_named;  // By other options, which so add to the selection.
  std::vector<std::string> excluded;
  std::vector<std::string> modules;
  // Those of `modules` that are paths here, made absolute and free of symbolic links, as the paths
  // of modules are. The pattern itself still counts, since it may be a path in a container.
  std::map<std::string, std::string> resolved_paths;

  // Those of `modules` that name it.
  std::vector<std::string> PatternsFor(const Module& module) const;

  // Whether functions may be selected from the module.
  bool Searches(const Module& module, bool is_executable) const;
  // Whether all are, but for those that are excluded.
  bool TakesAllOf(const Module& module, bool is_executable) const;
  // For a pattern of --arg or --snapshot-over. One with a wildcard chooses among the selected.
  void AlsoSelect(const std::string& pattern);

  // Whether the program is one of the system's shells or wrappers, such as env, and -m does not ask
  // for it. What matters then is the program that it runs.
  bool PassesOver(const Module& executable) const;
};

// The code of one process. It grows as libraries are loaded.
struct ProcessCode {
  std::vector<const Module*> modules;  // The executable first.
  size_t first_new = 0;                // Those before it have been planned for.
  size_t first_unwatched = 0;          // Those before it have probes on their unwinders.
  bool is_helper = false;              // The user did not name the program; another one ran it.
  // Where the process has something other than the module's file, or can write to it.
  std::vector<std::pair<const Module*, AddressRange>> replaced;
  bool has_stubs = false;  // The modules before `first_new` may have patches.
  // Where the new ones have patches already, as from another tracer. In order.
  std::vector<std::pair<const Module*, AddressRange>> patched;

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const ProcessCode&) const = default;
};

struct SelectedFunction {
  const Module* module = nullptr;
  const FunctionSymbol* symbol = nullptr;
  absl::string_view name;  // The mangled name that was asked for, which may be an IFUNC's.
};

// Each as its option, such as "-f", and its text.
using PatternSet = std::set<std::pair<std::string, std::string>>;

struct SelectionResult {
  std::vector<SelectedFunction> functions;
  PatternSet matched;
};

// From the new modules.
SelectionResult Select(const ProcessCode& code, const Selection& selection);

}  // namespace tracer
