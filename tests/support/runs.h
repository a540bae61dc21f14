// Summaries of runs, made by hand.
#pragma once

#include <map>
#include <string>

#include "analysis/run_summary.h"

namespace tracer::test {

// Takes each function's milliseconds. `main` calls each of the others 100 times.
inline RunSummary RunWith(const std::map<std::string, double>& times,
                          const std::string& module = "/srv/app") {
  RunSummary run{.run = {.complete = true},
                 .functions = {{.name = "main", .module = module, .calls = 1}}};
  for (const auto& [name, milliseconds] : times) {
    const auto ns = static_cast<uint64_t>(milliseconds * 1e6);
    FunctionSummary& function = name == "main" ? run.functions[0] : run.functions.emplace_back();
    if (name != "main") function = {.name = name, .module = module, .calls = 100, .callers = {0}};
    function.exclusive_ns = function.raw_exclusive_ns = function.self_ns = function.cpu_ns = ns;
  }
  return run;
}

}  // namespace tracer::test
