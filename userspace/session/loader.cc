#include "session/loader.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "session/step_reader.h"

namespace tracer {
namespace {

bool IsPlain(char letter) { return absl::ascii_isalnum(letter) || letter == '-' || letter == '_'; }

absl::Status TooManySteps(const Node& node) {
  return node.Error(
      absl::StrCat("this makes more than ", kMostSessionSteps, " steps; shrink the matrix"));
}

absl::Status RequireVariableName(const Node& node) {
  if (IsVariableName(node.key)) return absl::OkStatus();
  return node.Error(
      absl::StrCat("'", node.key, "' cannot be a variable; use letters, digits and _"));
}

// Each of `bindings` with each combination of the values in the table's matrix.
absl::StatusOr<std::vector<Binding>> Multiply(std::vector<Binding> bindings, const Node& table,
                                              TextBudget& budget) {
  const Node* matrix = table.Find("matrix");
  if (matrix == nullptr) return bindings;
  RETURN_IF_ERROR(matrix->Require(Node::Kind::kTable));
  for (const Node& axis : matrix->children) {
    RETURN_IF_ERROR(RequireVariableName(axis));
    if (axis.Items().empty()) return axis.Error(absl::StrCat("'", axis.key, "' has no values"));
    if (bindings.size() * axis.Items().size() > kMostSessionSteps) return TooManySteps(axis);
    if (std::ranges::count(bindings[0], axis.key, &Binding::value_type::first) > 0) {
      return axis.Error(absl::StrCat("this step is repeated over '", axis.key, "' already"));
    }
    std::vector<Binding> longer;
    for (const Binding& binding : bindings) {
      for (const Node& value : axis.Items()) {
        RETURN_IF_ERROR(value.Require(Node::Kind::kText));
        longer.emplace_back(binding).emplace_back(axis.key, value.text);
        for (const auto& [name, text] : longer.back()) {
          RETURN_IF_ERROR(budget.Spend(axis, name.size() + text.size()));
        }
      }
    }
    bindings = std::move(longer);
  }
  return bindings;
}

class Loader {
 public:
  Loader(const Node& document, const OptionsOfCommand& options_of)
      : document_(document), options_of_(options_of) {}

  absl::StatusOr<Session> Load(const std::string& path) {
    RETURN_IF_ERROR(document_.RequireKeysAmong(
        {"step", "vars", "matrix", "record", "env", "timeout", "folder", "output-folder"}));
    RETURN_IF_ERROR(CheckRecordingDefaults(document_, options_of_));
    const Node* steps = document_.Find("step");
    if (steps == nullptr || steps->kind != Node::Kind::kList || steps->children.empty()) {
      return (steps == nullptr ? document_ : *steps)
          .Error("there are no steps; begin each with a line [[step]]");
    }
    ASSIGN_OR_RETURN(const std::vector<Binding> rounds, Multiply({{}}, document_, budget_));
    ASSIGN_OR_RETURN(const Variables variables, VariablesFor(rounds[0]));
    ASSIGN_OR_RETURN(const std::string folder, Setting("folder", ".", variables));
    session_.folder = std::filesystem::path(path).parent_path() / folder;
    ASSIGN_OR_RETURN(session_.output_folder, Setting("output-folder", "tracer-out", variables));
    for (const Binding& round : rounds) RETURN_IF_ERROR(AddRound(*steps, round));
    return std::move(session_);
  }

 private:
  struct Recorded {
    Binding binding;
    TraceSource source;
  };

  absl::StatusOr<std::string> Setting(const char* key, const char* otherwise,
                                      const Variables& variables) {
    const Node* node = document_.Find(key);
    return node == nullptr ? std::string(otherwise) : TextOf(*node, variables, budget_);
  }

  // Each may use the matrix, and those before it.
  absl::StatusOr<Variables> VariablesFor(const Binding& binding) {
    Variables variables(binding.begin(), binding.end());
    const Node* table = document_.Find("vars");
    if (table == nullptr) return variables;
    RETURN_IF_ERROR(table->Require(Node::Kind::kTable));
    for (const Node& node : table->children) {
      RETURN_IF_ERROR(RequireVariableName(node));
      ASSIGN_OR_RETURN(std::string value, TextOf(node, variables, budget_));
      variables.emplace(node.key, std::move(value));
    }
    return variables;
  }

  absl::Status AddRound(const Node& steps, const Binding& round) {
    names_.clear();
    recorded_.clear();
    for (const Node& table : steps.children) RETURN_IF_ERROR(AddSteps(table, round));
    while (!running_.empty()) {
      Step stop = running_.back();
      running_.pop_back();
      session_.steps.push_back({.name = "stop-" + stop.name,
                                .title = "stop-" + stop.title,
                                .place = stop.place,
                                .action = Step::Action::kStop,
                                .service = stop.name});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> NameOf(const Node& table, const StepKind& kind) {
    const Node* node = table.Find("name");
    std::string name =
        node != nullptr ? node->text : absl::StrCat(kind.key, "-", names_.size() + 1);
    if (node != nullptr && (name.empty() || !std::ranges::all_of(name, IsPlain))) {
      return node->Error("a step's name may have only letters, digits, - and _");
    }
    if (names_.insert(name).second) return name;
    return (node != nullptr ? *node : table)
        .Error(absl::StrCat("an earlier step is named '", name, "' too; rename one"));
  }

  absl::Status AddSteps(const Node& table, const Binding& round) {
    RETURN_IF_ERROR(table.Require(Node::Kind::kTable));
    ASSIGN_OR_RETURN(const StepKind* kind, KindOf(table));
    ASSIGN_OR_RETURN(const std::string name, NameOf(table, *kind));
    // A step that reads traces is repeated as the step that records them is.
    std::vector<Binding> bindings;
    if (kind->reads_trace) {
      for (const Recorded& recorded : RecordedBy(table.Find(kind->key)->text)) {
        bindings.push_back(recorded.binding);
      }
    }
    if (bindings.empty()) bindings = {round};
    ASSIGN_OR_RETURN(bindings, Multiply(std::move(bindings), table, budget_));
    if (kind->action == Step::Action::kStart && table.Find("matrix") != nullptr) {
      return table.Find("matrix")->Error("to repeat a service, give the whole file a [matrix]");
    }
    for (const Binding& binding : bindings) RETURN_IF_ERROR(AddStep(table, *kind, name, binding));
    return session_.steps.size() > kMostSessionSteps ? TooManySteps(table) : absl::OkStatus();
  }

  absl::Status AddStep(const Node& table, const StepKind& kind, const std::string& name,
                       const Binding& binding) {
    const std::string values = absl::StrJoin(binding, ",", absl::PairFormatter("="));
    std::string file = values.empty() ? name : absl::StrCat(name, "-", values);
    std::ranges::replace_if(
        file, [](char letter) { return !IsPlain(letter) && !absl::StrContains("=,.", letter); },
        '_');
    StepContext context{document_, budget_, options_of_, name, session_.output_folder + "/" + file};
    ASSIGN_OR_RETURN(context.variables, VariablesFor(binding));
    context.find_traces = [&](const Node& reference, const std::string& text) {
      return FindTraces(reference, text, binding);
    };
    ASSIGN_OR_RETURN(Step step, ReadStep(table, kind, context));
    RETURN_IF_ERROR(budget_.Spend(table, context.output_stem.size()));
    step.title = values.empty() ? name : absl::StrCat(name, " [", values, "]");
    if (!step.output.empty() && !step.output.starts_with("/dev/") &&
        !outputs_.insert(std::filesystem::path(step.output).lexically_normal()).second) {
      return (table.Find("output") != nullptr ? *table.Find("output") : table)
          .Error(absl::StrCat(step.output, " would be written twice; put the matrix's {variables} ",
                              "in its name, or choose another"));
    }
    RETURN_IF_ERROR(TrackService(*table.Find(kind.key), step));
    if (step.action == Step::Action::kRecord || step.action == Step::Action::kAttach ||
        step.action == Step::Action::kHeap) {
      recorded_[name].push_back({binding, {step.output, step.traces}});
    }
    if (step.action == Step::Action::kTool && !step.traces.empty()) {
      recorded_[name].push_back({binding, {step.traces[0], step.traces}});
    }
    session_.steps.push_back(std::move(step));
    return absl::OkStatus();
  }

  absl::Status TrackService(const Node& value, const Step& step) {
    if (step.action == Step::Action::kStart) running_.push_back(step);
    if (step.service.empty() && step.action != Step::Action::kStop) return absl::OkStatus();
    const auto found = std::ranges::find(running_, step.service, &Step::name);
    if (found == running_.end()) {
      std::vector<std::string> names;
      for (const Step& service : running_) names.push_back(service.name);
      return value.Error(
          absl::StrCat("no service named '", step.service, "' is running here; ",
                       Suggest(step.service, names, "name a step that has 'start'")));
    }
    if (step.action == Step::Action::kStop) running_.erase(found);
    return absl::OkStatus();
  }

  absl::Span<const Recorded> RecordedBy(const std::string& name) const {
    const auto found = recorded_.find(name);
    return found == recorded_.end() ? absl::Span<const Recorded>() : found->second;
  }

  absl::StatusOr<TraceSource> FindTraces(const Node& reference, const std::string& text,
                                         const Binding& binding) const {
    if (!std::ranges::all_of(text, IsPlain)) return TraceSource{text, {text}};
    for (const Recorded& recorded : RecordedBy(text)) {
      const auto agrees = [&](const auto& value) { return std::ranges::count(binding, value) > 0; };
      if (std::ranges::all_of(recorded.binding, agrees)) return recorded.source;
    }
    if (recorded_.contains(text)) {
      return reference.Error(
          absl::StrCat("'", text, "' has other values in its matrix; give both the same"));
    }
    std::vector<std::string> names;
    for (const auto& [name, instances] : recorded_) names.push_back(name);
    return reference.Error(absl::StrCat("no earlier step named '", text, "' records; ",
                                        Suggest(text, names, "for a path, write ./" + text)));
  }

  const Node& document_;
  const OptionsOfCommand& options_of_;
  Session session_;
  TextBudget budget_;
  std::set<std::string> outputs_;
  // These three are of the current round of the file's matrix.
  std::set<std::string> names_;
  std::map<std::string, std::vector<Recorded>> recorded_;
  std::vector<Step> running_;
};

}  // namespace

absl::StatusOr<Session> LoadSession(absl::string_view text, const std::string& path,
                                    const std::vector<std::string>& settings,
                                    const OptionsOfCommand& options_of) {
  ASSIGN_OR_RETURN(Node document, ParseDocument(text, path));
  std::vector<std::string> warnings;
  for (const std::string& setting : settings) {
    RETURN_IF_ERROR(ApplySetting(setting, KeysOf(options_of("record")), document, warnings));
  }
  ASSIGN_OR_RETURN(Session session, Loader(document, options_of).Load(path));
  session.warnings = std::move(warnings);
  return session;
}

}  // namespace tracer
