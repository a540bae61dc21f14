// Changes to the code that would save time. docs/advice.md gives the rules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "advice/timed_program.h"
#include "binary/debug_info.h"

namespace tracer {

struct Advice {
  const char* kind = "";
  std::string function;
  std::string module;
  std::optional<SourceLine> source;  // Where to make the change.
  double saving_ns = 0;
  std::string change;  // These three are whole sentences.
  std::string evidence;
  std::string caveat;
};

struct WatchedFunction {
  std::optional<uint64_t> calls;  // If all were counted.
  double probes_ns = 0;           // What they add within the time of a call.
};

// Finds one kind of advice. It names candidates from the timed run, and is shown their calls in a
// second run, with arguments and results.
class Advisor {
 public:
  virtual ~Advisor() = default;

  // By their ids in the timed run.
  virtual std::set<FunctionId> FunctionsToWatch() const { return {}; }
  virtual void Count(FunctionId /*function*/, const WatchedFunction& /*watched*/) {}
  // The ids are those of the timed run too. `caller` is nothing if that is not known, and
  // kNoFunction if it is not watched.
  virtual void Observe(FunctionId /*function*/, std::optional<FunctionId> /*caller*/,
                       const Call& /*call*/) {}
  virtual std::vector<Advice> Conclude() const = 0;
};

std::unique_ptr<Advisor> MakeReorderingAdvisor(const TimedProgram& program);
std::unique_ptr<Advisor> MakeInliningAdvisor(const TimedProgram& program);
std::unique_ptr<Advisor> MakeMemoizingAdvisor(const TimedProgram& program);

// All of them together.
class Advisors {
 public:
  // `program` must outlive it.
  explicit Advisors(const TimedProgram& program);

  std::set<std::string> SymbolsToWatch() const;
  // `watched` is what was read from `trace_path`.
  absl::Status Observe(const std::string& trace_path, const Profile& watched);
  // The largest saving first.
  std::vector<Advice> Conclude() const;

 private:
  const TimedProgram& program_;
  std::vector<std::unique_ptr<Advisor>> advisors_;
  std::set<FunctionId> watched_;
};

// For advisors.
Advice AdviceOn(const char* kind, const TimedProgram& program, FunctionId id, double saving_ns);
std::string BriefNameOf(const TimedProgram& program, FunctionId id);

}  // namespace tracer
