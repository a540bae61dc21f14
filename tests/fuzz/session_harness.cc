#include "cli/command.h"
#include "session/loader.h"
#include "session/session_report.h"
#include "tests/fuzz/harnesses.h"

namespace tracer::test {

bool FuzzSession(absl::string_view bytes) {
  const auto commands = AllCommands();
  const absl::StatusOr<Session> session =
      LoadSession(bytes, "session.toml", {},
                  [&](const std::string& name) { return FindCommand(commands, name)->Options(); });
  if (!session.ok()) return false;
  PlanAsText(*session);
  SessionAsJson(*session, nullptr);
  return true;
}

}  // namespace tracer::test
