// The programs that a session keeps running.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "experiment/supervisor.h"
#include "session/session.h"

namespace tracer {

class Services {
 public:
  explicit Services(Supervisor& supervisor) : supervisor_(supervisor) {}

  // Returns once it is ready.
  absl::Status Start(const Step& step);
  void Stop(const std::string& name);

  // Fails if one has ended by itself.
  absl::Status CheckAllRun() const;

  // Its process and all beneath it, but for shells and wrappers.
  absl::StatusOr<std::vector<pid_t>> ProcessesOf(const std::string& name, const Deadline& deadline);

 private:
  struct Service {
    Child* child = nullptr;
    std::string log_path;
    uint64_t searched_bytes = 0;  // Of the log, for the text that shows readiness.
    UniqueFd log;
  };

  absl::StatusOr<bool> IsReady(const Step& step, const Deadline& deadline);

  Supervisor& supervisor_;
  std::map<std::string, Service> running_;
};

}  // namespace tracer
