// A session's plan and outcome, for people and for programs.
#pragma once

#include <string>

#include "report/table.h"
#include "session/runner.h"

namespace tracer {

std::string PlanAsText(const Session& session);
std::string OutcomeAsText(const Session& session, const SessionOutcome& outcome,
                          const TextStyle& style);

// With no outcome, it is the plan alone.
std::string SessionAsJson(const Session& session, const SessionOutcome* outcome);

}  // namespace tracer
