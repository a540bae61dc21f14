#include "session/session_report.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

namespace tracer {
namespace {

const char* NameOf(Result result) {
  constexpr std::array kNames = {"passed", "failed", "too_noisy", "error", "not_run"};
  return kNames[static_cast<size_t>(result)];
}

// With its variables, since they too can make it run code.
std::string DescribeCommand(const Step& step, const std::vector<std::string>& words) {
  if (words.empty()) return "";
  const bool is_script = words.size() == 3 && words[0] == "/bin/sh" && words[1] == "-c";
  return absl::StrCat(step.environment.empty() ? "" : "[" + ShellWords(step.environment) + "] ",
                      is_script ? words[2] : ShellWords(words));
}

std::string Describe(const Step& step) {
  std::string command = DescribeCommand(step, step.command);
  const std::string ready = DescribeCommand(step, step.readiness.command);
  std::string tracer = "tracer " + ShellWords(step.arguments);
  const std::string recording = absl::StrCat(
      tracer, step.action == Step::Action::kHeap ? " --save " : " -o ", ShellWord(step.output),
      step.traces.size() > 1 ? absl::StrCat(" (", step.traces.size(), " runs)") : "");
  switch (step.action) {
    case Step::Action::kRun:
      return command;
    case Step::Action::kStart:
      return absl::StrCat("start ", command, ready.empty() ? "" : ", and wait for " + ready);
    case Step::Action::kStop:
      return "stop " + step.service;
    case Step::Action::kRecord:
    case Step::Action::kHeap:
      return absl::StrCat(recording, " -- ", command);
    case Step::Action::kAttach:
      return absl::StrCat(recording, step.service.empty() ? "" : " on " + step.service,
                          command.empty() ? "" : ", during " + command);
    case Step::Action::kTool:
      return tracer;
    case Step::Action::kExpect:
      break;
  }
  return absl::StrCat(
      "expect of ", step.expectation.pattern, ": ",
      absl::StrJoin(step.expectation.bounds, ", ",
                    [](std::string* out, const Bound& bound) { *out += Describe(bound); }));
}

}  // namespace

std::string PlanAsText(const Session& session) {
  std::string text = Printable("In " + session.folder) + ":\n";
  for (const Step& step : session.steps) {
    absl::StrAppend(&text, Printable(step.title), "\n    ", Printable(Describe(step)), "\n");
  }
  return text;
}

std::string OutcomeAsText(const Session& session, const SessionOutcome& outcome,
                          const TextStyle& style) {
  Table table({{"Result", true}, {"Time"}, {"Step", true}});
  std::string findings;
  for (size_t index = 0; index < session.steps.size(); ++index) {
    const Step& step = session.steps[index];
    const auto& [result, duration_ns, of_step] = outcome.steps[index];
    table.AddRow({absl::StrReplaceAll(NameOf(result), {{"_", " "}}) +
                      (step.may_fail && result == Result::kFailed ? " (allowed)" : ""),
                  result == Result::kNotRun ? "-" : FormatDuration(duration_ns), step.title});
    for (const Finding& finding : of_step) {
      const std::string line = style.Paragraph(
          absl::StrCat(finding.is_met ? "ok: " : "FAILED: ", step.title, ": ", finding.text));
      findings += finding.is_met ? line : style.Warning(line);
    }
  }
  return absl::StrCat("\n", table.Render(style), findings.empty() ? "" : "\n", findings);
}

std::string SessionAsJson(const Session& session, const SessionOutcome* outcome) {
  Json steps = Json::array();
  for (size_t index = 0; index < session.steps.size(); ++index) {
    const Step& step = session.steps[index];
    const StepOutcome of_step = outcome != nullptr ? outcome->steps[index] : StepOutcome();
    Json checks = Json::array();
    for (const Finding& finding : of_step.findings) {
      checks.push_back({{"holds", finding.is_met}, {"text", finding.text}});
    }
    steps.push_back(
        {{"name", step.name},
         {"title", step.title},
         {"does", Describe(step)},
         {"output", step.output.empty() ? Json() : Json(step.output)},
         {"result", NameOf(of_step.result)},
         {"duration_ns", of_step.result == Result::kNotRun ? Json() : Json(of_step.duration_ns)},
         {"expectations", std::move(checks)}});
  }
  const bool has_error = outcome != nullptr && !outcome->error.ok();
  return JsonDocument({{"schema", kJsonSchema},
                       {"folder", session.folder},
                       {"exit_code", outcome != nullptr ? Json(outcome->exit_code) : Json()},
                       {"error", has_error ? Json(std::string(outcome->error.message())) : Json()},
                       {"steps", std::move(steps)}});
}

}  // namespace tracer
