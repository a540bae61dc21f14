// The USDT probes, as `tracer list` shows them.
#pragma once

#include <map>
#include <string>

#include "base/json.h"
#include "plan/planner.h"
#include "report/table.h"

namespace tracer {

class UsdtListing {
 public:
  // Those that the options name, or else all in the modules that functions may be selected from.
  UsdtListing(absl::Span<const Module* const> modules, const PlanOptions& options,
              const ProbePlan& plan);

  Json AsJson() const;
  std::string AsText(const TextStyle& style) const;

 private:
  struct Probe {
    const UsdtSite* first = nullptr;
    std::vector<std::string> types;
    size_t sites = 0;
  };

  void Add(const Module& module, uint64_t address);

  std::map<std::pair<std::string, std::string>, Probe> probes_;  // By module and name.
};

}  // namespace tracer
