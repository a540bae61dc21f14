// The test targets as modules.
#pragma once

#include <memory>
#include <string>

#include "binary/module.h"
#include "plan/planner.h"
#include "tests/support/process.h"

namespace tracer::test {

inline const PlanLimits kNoLimits = {
    .has_session_links = true, .max_functions = SIZE_MAX, .max_sites = SIZE_MAX};

inline std::unique_ptr<Module> OpenTarget(const std::string& name) {
  return Module::Open(TargetPath(name), TargetPath(name)).value();
}

}  // namespace tracer::test
