// A session with all filled in: a plain list of things to do. docs/sessions.md describes the file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "session/expectations.h"

namespace tracer {

// A service is ready once all that is set here is true.
struct Readiness {
  std::optional<uint16_t> port;  // On loopback.
  std::string file;
  std::string output;
  std::vector<std::string> command;
};

struct Step {
  enum class Action { kRun, kStart, kStop, kRecord, kAttach, kHeap, kTool, kExpect };

  std::string name;
  std::string title;  // With the values of the matrix.
  std::string place;
  Action action = Action::kRun;
  std::optional<uint64_t> timeout_ns;
  std::vector<std::string> environment;
  bool may_fail = false;

  std::vector<std::string> command;    // The user's: what is run, started, recorded, or the load.
  std::vector<std::string> arguments;  // For `tracer`.
  bool keeps_root = false;             // That `tracer` records.
  std::string service;                 // To stop or attach to.
  Readiness readiness;
  std::string output;               // A trace, a folder of repeated runs, or a service's log.
  std::vector<std::string> traces;  // One for each run that it records, or checks.
  Expectation expectation;
};

struct Session {
  std::string folder;  // In which it runs. Other paths start from there.
  std::string output_folder;
  std::vector<Step> steps;
  std::vector<std::string> warnings;  // About how it was read.
};

}  // namespace tracer
