#pragma once

#include <string>
#include <vector>

#include "advice/advice.h"
#include "base/json.h"
#include "report/table.h"

namespace tracer {

std::string AdviceAsText(const std::vector<Advice>& advice, const TimedProgram& program,
                         const TextStyle& style);
// `total_ns` is the time of the whole run.
Json AdviceAsJson(const std::vector<Advice>& advice, double total_ns);

}  // namespace tracer
