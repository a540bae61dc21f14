#include "record/arming_options.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tracer {

ModuleCache MakeModuleCache(const ArmingOptions& options) {
  const auto wants_names = [selection = options.plan.selection](const Module& module,
                                                                bool is_executable) {
    return selection.Searches(module, is_executable) &&
           !(is_executable && selection.PassesOver(module));
  };
  return ModuleCache({wants_names, options.debug_files, SudoUser()});
}

std::vector<Complaint> ComplainOfUnused(const ArmingOptions& options, const PatternSet& matched,
                                        const std::set<std::string>& errors,
                                        const ModuleCache& modules) {
  std::vector<Complaint> complaints;
  complaints.reserve(errors.size());
  for (const std::string& error : errors)
    complaints.push_back({.message = error, .is_final = true});
  for (const std::string& path : modules.UnusedDebugFiles()) {
    complaints.push_back(
        {absl::StrCat("--debug-file ", path, " does not match the build ID or ",
                      "debuglink of any selected module; give the one from the same build")});
  }
  std::ranges::move(ExplainUnmatched(options.plan, matched, modules.All()),
                    std::back_inserter(complaints));
  return complaints;
}

}  // namespace tracer
