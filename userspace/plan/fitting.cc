#include "plan/fitting.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace tracer {

size_t KeepWhatFits(const PlanLimits& limits, ProbePlan& plan) {
  const auto rank = [&plan](size_t index) {
    const PlannedFunction& function = plan.functions[index];
    return std::pair(function.selected.name == "main" || function.named || function.is_kept(),
                     function.range.size());
  };
  std::vector<size_t> order(plan.functions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), rank);

  size_t sites_left = limits.max_sites;
  std::vector<size_t> fitting;
  for (const size_t index : order) {
    const PlannedFunction& function = plan.functions[index];
    const auto skip = [&](absl::string_view limit, absl::string_view why) {
      plan.skipped.push_back({function.selected, absl::StrCat("it is beyond the limit of ", limit,
                                                              why, "; select fewer with -f")});
    };
    if (fitting.size() == limits.max_functions) {
      skip(Counted(limits.max_functions, "function"), "");
    } else if (function.site_count() > sites_left) {
      skip(Counted(limits.max_sites, "probe"), limits.why_max_sites);
    } else {
      sites_left -= function.site_count();
      fitting.push_back(index);
    }
  }
  if (fitting.size() == plan.functions.size()) return sites_left;
  std::ranges::sort(fitting);
  std::vector<PlannedFunction> kept;
  kept.reserve(fitting.size());
  for (const size_t index : fitting) kept.push_back(std::move(plan.functions[index]));
  plan.functions = std::move(kept);
  return sites_left;
}

}  // namespace tracer
