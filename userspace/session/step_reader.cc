#include "session/step_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/child_recorder.h"

namespace tracer {
namespace {

using Action = Step::Action;

constexpr auto kKinds = std::to_array<StepKind>({
    {"run", Action::kRun},
    {"start", Action::kStart},
    {"stop", Action::kStop},
    {"record", Action::kRecord, "record", false, true},
    {"attach", Action::kAttach, "record", false, true},
    {"heap", Action::kHeap, "heap", false, true},
    {"compare", Action::kTool, "compare", false, true},
    {"trend", Action::kTool, "trend", false, true},
    {"report", Action::kTool, "report", true},
    {"export", Action::kTool, "export", true},
    {"diff", Action::kTool, "diff", true},
    {"history-add", Action::kTool, "history add", true},
    {"history-check", Action::kTool, "history check", true},
    {"expect", Action::kExpect, "", true},
});

std::string KeyOfOption(const Option& option) { return option.LongName().substr(2); }

template <typename Value>
absl::StatusOr<Value> At(const Node& node, absl::StatusOr<Value> result) {
  if (result.ok()) return result;
  return node.Error(absl::StrCat(node.key, ": ", result.status().message()));
}

absl::StatusOr<bool> ParseFlag(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is neither true nor false"));
}

absl::StatusOr<uint16_t> ParsePort(const std::string& text) {
  const absl::StatusOr<uint32_t> port = ParseCount(text, 1);
  if (port.ok() && *port <= UINT16_MAX) return *port;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a port from 1 to 65535"));
}

absl::StatusOr<uint32_t> ParseRuns(const std::string& text) {
  constexpr uint32_t kMost = 999;
  const absl::StatusOr<uint32_t> runs = ParseCount(text, 1);
  if (runs.ok() && *runs <= kMost) return *runs;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a number from 1 to ", kMost));
}

class StepReader {
 public:
  StepReader(const Node& table, const StepKind& kind, const StepContext& context)
      : table_(table),
        kind_(kind),
        context_(context),
        value_(*table.Find(kind.key)),
        options_(*kind.command == 0 ? std::vector<Option>() : context.options_of(kind.command)),
        step_{.name = context.name, .place = table.place, .action = kind.action} {}

  absl::StatusOr<Step> Read() {
    std::vector<std::string> keys = OwnKeys();
    std::ranges::move(KeysOf(options_), std::back_inserter(keys));
    RETURN_IF_ERROR(table_.RequireKeysAmong(keys));
    for (const Node* table : {&context_.document, &table_}) {
      RETURN_IF_ERROR(Parse(*table, "timeout", ParseDurationNs, step_.timeout_ns));
      RETURN_IF_ERROR(ReadEnvironment(*table));
    }
    RETURN_IF_ERROR(Parse(table_, "allow-failure", ParseFlag, step_.may_fail));
    RETURN_IF_ERROR(ReadAction());
    return std::move(step_);
  }

 private:
  std::vector<std::string> OwnKeys() const {
    std::vector<std::string> keys = {kind_.key, "name", "timeout",
                                     "matrix",  "env",  "allow-failure"};
    if (kind_.action == Action::kStart) keys.emplace_back("ready");
    if (kind_.action == Action::kAttach) keys.emplace_back("load");
    if (kind_.action == Action::kRecord || kind_.action == Action::kAttach ||
        kind_.action == Action::kHeap) {
      keys.insert(keys.end(), {"runs", "output"});
    }
    if (kind_.key == absl::string_view("diff") || kind_.key == absl::string_view("compare")) {
      keys.emplace_back("base");
    }
    if (kind_.action == Action::kExpect) {
      keys.emplace_back("function");
      std::ranges::move(NamesOfFigures(), std::back_inserter(keys));
    }
    return keys;
  }

  absl::StatusOr<std::string> Text(const Node& node) const {
    return TextOf(node, context_.variables, context_.budget);
  }

  // Leaves `target` alone if the key is not there.
  template <typename Parser, typename Target>
  absl::Status Parse(const Node& table, const char* key, Parser parse, Target& target) const {
    const Node* node = table.Find(key);
    if (node == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string text, Text(*node));
    ASSIGN_OR_RETURN(target, At(*node, parse(text)));
    return absl::OkStatus();
  }

  absl::Status ReadText(const Node& table, const char* key, std::string& target) const {
    return Parse(
        table, key, [](const std::string& text) { return absl::StatusOr<std::string>(text); },
        target);
  }

  absl::StatusOr<const Node*> Required(const char* key, absl::string_view meaning) const {
    if (const Node* node = table_.Find(key)) return node;
    return table_.Error(absl::StrCat("this step needs '", key, "': ", meaning));
  }

  // A text is for the shell, and a list is a program with its arguments.
  absl::StatusOr<std::vector<std::string>> Command(const Node& node) const {
    if (node.Items().empty() || node.Items()[0].text.empty()) {
      return node.Error(absl::StrCat("'", node.key, "' takes a command, such as \"./app input\""));
    }
    if (node.kind == Node::Kind::kText) {
      if (node.is_literal) return ShellCommand(node.text);
      ASSIGN_OR_RETURN(const std::string script,
                       At(node, SubstituteInScript(node.text, context_.variables)));
      RETURN_IF_ERROR(context_.budget.Spend(node, script.size()));
      return ShellCommand(script);
    }
    std::vector<std::string> words;
    for (const Node& item : node.Items()) {
      ASSIGN_OR_RETURN(words.emplace_back(), Text(item));
    }
    return words;
  }

  absl::StatusOr<std::string> Script(const Node& node) const {
    ASSIGN_OR_RETURN(const std::vector<std::string> words, Command(node));
    return node.kind == Node::Kind::kText ? words.back() : ShellWords(words);
  }

  absl::StatusOr<TraceSource> Traces(const Node& node) const {
    ASSIGN_OR_RETURN(const std::string text, Text(node));
    return context_.find_traces(node, text);
  }

  absl::Status ReadEnvironment(const Node& table) {
    const Node* variables = table.Find("env");
    if (variables == nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(variables->Require(Node::Kind::kTable));
    for (const Node& variable : variables->children) {
      ASSIGN_OR_RETURN(const std::string value, Text(variable));
      RETURN_IF_ERROR(context_.budget.Spend(variable, variable.key.size()));
      step_.environment.push_back(absl::StrCat(variable.key, "=", value));
    }
    return absl::OkStatus();
  }

  absl::Status ReadAction() {
    switch (kind_.action) {
      case Action::kRun:
        break;
      case Action::kStart:
        step_.output = context_.output_stem + ".log";
        RETURN_IF_ERROR(ReadReadiness());
        break;
      case Action::kStop:
        return ReadText(table_, kind_.key, step_.service);
      case Action::kRecord:
      case Action::kHeap:
        RETURN_IF_ERROR(ReadRecording());
        break;
      case Action::kAttach:
        return ReadAttach();
      case Action::kTool:
        return ReadTool();
      case Action::kExpect:
        return ReadExpectation();
    }
    ASSIGN_OR_RETURN(step_.command, Command(value_));
    return absl::OkStatus();
  }

  absl::Status ReadReadiness() {
    const Node* ready = table_.Find("ready");
    if (ready == nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(ready->RequireKeysAmong({"port", "file", "output", "command"}));
    RETURN_IF_ERROR(Parse(*ready, "port", ParsePort, step_.readiness.port));
    RETURN_IF_ERROR(ReadText(*ready, "file", step_.readiness.file));
    RETURN_IF_ERROR(ReadText(*ready, "output", step_.readiness.output));
    if (const Node* command = ready->Find("command")) {
      ASSIGN_OR_RETURN(step_.readiness.command, Command(*command));
    }
    return absl::OkStatus();
  }

  // The step's own value for an option, or else the file's.
  const Node* ValueOfOption(const std::string& key) const {
    const Node* defaults = kind_.records ? context_.document.Find("record") : nullptr;
    const Node* own = table_.Find(key);
    return own != nullptr || defaults == nullptr ? own : defaults->Find(key);
  }

  // Of the first option with that trait that has one.
  const Node* ValueOfOptionThat(OptionTrait trait) const {
    for (const Option& option : options_) {
      const Node* node = option.Has(trait) ? ValueOfOption(KeyOfOption(option)) : nullptr;
      if (node != nullptr) return node;
    }
    return nullptr;
  }

  absl::Status AddOption(const Option& option, const Node& node) {
    for (const Node& item : node.Items()) {
      ASSIGN_OR_RETURN(const std::string text, Text(item));
      if (option.value_name.empty()) {
        ASSIGN_OR_RETURN(const bool is_set, At(item, ParseFlag(text)));
        if (is_set) step_.arguments.push_back(option.LongName());
        continue;
      }
      const absl::Status valid = option.Has(kReadsFiles) ? absl::OkStatus() : option.set(text);
      if (!valid.ok()) return item.Error(absl::StrCat(item.key, ": ", valid.message()));
      // An empty value would make the option take the next word.
      if (text.empty()) return item.Error(absl::StrCat("'", item.key, "' is empty; leave it out"));
      step_.arguments.push_back(absl::StrCat(option.LongName(), "=", text));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOptions() {
    step_.arguments = absl::StrSplit(kind_.command, ' ');
    step_.keeps_root = kind_.records;
    const std::vector<std::string> own_keys = OwnKeys();
    for (const Option& option : options_) {
      const std::string key = KeyOfOption(option);
      const Node* node = std::ranges::count(own_keys, key) > 0 ? nullptr : ValueOfOption(key);
      if (node != nullptr) RETURN_IF_ERROR(AddOption(option, *node));
    }
    // As options, so that a variable such as LD_PRELOAD is the command's alone, and never root's.
    if (kind_.records && kind_.action != Action::kAttach) {
      for (const std::string& variable : std::exchange(step_.environment, {}))
        step_.arguments.push_back("--env=" + variable);
    }
    return absl::OkStatus();
  }

  absl::Status ReadRecording() {
    RETURN_IF_ERROR(ReadOptions());
    const Node* scope = ValueOfOptionThat(kAttaches);
    if (scope != nullptr && (kind_.action != Action::kAttach || value_.text != "true")) {
      return scope->Error(absl::StrCat("'", scope->key, "' needs a step with attach = true"));
    }
    if (const Node* rotation = ValueOfOptionThat(kSplitsTrace))
      return rotation->Error("later steps need one file for each run; leave this out");
    if (const Node* save = table_.Find("save")) return save->Error("name the trace with 'output'");
    if (ValueOfOption("quiet") == nullptr) step_.arguments.emplace_back("--quiet");
    uint32_t runs = 1;
    RETURN_IF_ERROR(Parse(table_, "runs", ParseRuns, runs));
    step_.output = context_.output_stem + (runs == 1 ? ".trace" : "");
    RETURN_IF_ERROR(ReadText(table_, "output", step_.output));
    for (size_t run = 0; run < runs; ++run) {
      RETURN_IF_ERROR(context_.budget.Spend(table_, step_.output.size()));
      step_.traces.push_back(runs == 1 ? step_.output : PathOfRun(step_.output, run));
    }
    return absl::OkStatus();
  }

  absl::Status ReadAttach() {
    RETURN_IF_ERROR(ReadRecording());
    if (const Node* ready_file = ValueOfOption("ready-file")) {
      return ready_file->Error("the load starts once the probes are armed; leave out 'ready-file'");
    }
    if (value_.text != "true") {
      RETURN_IF_ERROR(ReadText(table_, kind_.key, step_.service));
    } else if (ValueOfOptionThat(kAttaches) == nullptr) {
      return value_.Error(
          "attach to a step that starts a service, or give 'pid', 'unit' or 'cgroup'");
    }
    if (ValueOfOption("duration") != nullptr && table_.Find("load") == nullptr)
      return absl::OkStatus();
    ASSIGN_OR_RETURN(const Node* load,
                     Required("load", "a command to record during, or else a 'duration'"));
    ASSIGN_OR_RETURN(step_.command, Command(*load));
    return absl::OkStatus();
  }

  absl::Status ReadTool() {
    RETURN_IF_ERROR(ReadOptions());
    RETURN_IF_ERROR(ReadText(table_, "output", step_.output));
    const absl::string_view key = kind_.key;
    if (key == "compare") {
      ASSIGN_OR_RETURN(const Node* base, Required("base", "the command to compare with"));
      for (const auto& [option, node] : {std::pair{"--base=", base}, {"--target=", &value_}}) {
        ASSIGN_OR_RETURN(const std::string script, Script(*node));
        step_.arguments.push_back(option + script);
      }
      return absl::OkStatus();
    }
    if (key == "trend") return ReadTrendCommand();
    step_.arguments.emplace_back("--");
    if (key == "diff") {
      ASSIGN_OR_RETURN(const Node* base,
                       Required("base", "a recording step, a trace, or a JSON report"));
      ASSIGN_OR_RETURN(const TraceSource source, Traces(*base));
      step_.arguments.push_back(source.path);
    }
    ASSIGN_OR_RETURN(const TraceSource source, Traces(value_));
    step_.arguments.push_back(key == "report" || key == "export" ? source.files.back()
                                                                 : source.path);
    return absl::OkStatus();
  }

  absl::Status ReadTrendCommand() {
    std::string saved;
    RETURN_IF_ERROR(ReadText(table_, "save", saved));
    step_.traces = {saved.empty() ? context_.output_stem + ".json" : saved};
    if (saved.empty()) step_.arguments.push_back("--save=" + step_.traces[0]);
    // Its variable is left for `trend` to fill in.
    std::string vary;
    RETURN_IF_ERROR(ReadText(table_, "vary", vary));
    if (vary.empty()) RETURN_IF_ERROR(Required("size-arg", "or else 'vary'").status());
    const std::string place = "{" + vary.substr(0, vary.find('=')) + "}";
    Node command = value_;
    command.text = absl::StrReplaceAll(command.text, {{place, "{" + place + "}"}});
    for (Node& word : command.children)
      word.text = absl::StrReplaceAll(word.text, {{place, "{" + place + "}"}});
    ASSIGN_OR_RETURN(const std::vector<std::string> words,
                     Command(vary.empty() || value_.is_literal ? value_ : command));
    step_.arguments.emplace_back("--");
    step_.arguments.insert(step_.arguments.end(), words.begin(), words.end());
    return absl::OkStatus();
  }

  absl::Status ReadExpectation() {
    ASSIGN_OR_RETURN(const TraceSource source, Traces(value_));
    RETURN_IF_ERROR(context_.budget.Spend(value_, source.files.size() * source.files[0].size()));
    step_.traces = source.files;
    RETURN_IF_ERROR(Required("function", "the name of the function to check").status());
    RETURN_IF_ERROR(ReadText(table_, "function", step_.expectation.pattern));
    for (const Node& node : table_.children) {
      if (std::ranges::count(NamesOfFigures(), node.key) == 0) continue;
      for (const Node& item : node.Items()) {
        ASSIGN_OR_RETURN(const std::string text, Text(item));
        ASSIGN_OR_RETURN(step_.expectation.bounds.emplace_back(),
                         At(item, ParseBound(node.key, text)));
      }
    }
    if (!step_.expectation.bounds.empty()) return absl::OkStatus();
    return table_.Error("this step expects nothing; add such as calls = 100 or p99 = \"< 2ms\"");
  }

  const Node& table_;
  const StepKind& kind_;
  const StepContext& context_;
  const Node& value_;
  const std::vector<Option> options_;
  Step step_;
};

}  // namespace

absl::StatusOr<const StepKind*> KindOf(const Node& step) {
  const StepKind* found = nullptr;
  std::vector<std::string> keys;
  for (const StepKind& kind : kKinds) {
    keys.emplace_back(kind.key);
    const Node* node = step.Find(kind.key);
    if (node != nullptr && found != nullptr) {
      return node->Error(absl::StrCat("a step does one thing, but this has both '", found->key,
                                      "' and '", kind.key, "'; begin another with [[step]]"));
    }
    if (node != nullptr) found = &kind;
  }
  if (found != nullptr) return found;
  for (const Node& node : step.children) {
    if (const std::string hint = Suggest(node.key, keys, ""); !hint.empty() && node.key != "runs") {
      return node.Error(absl::StrCat("'", node.key, "' is no key here; ", hint));
    }
  }
  return step.Error("this step does nothing; give it one of " + absl::StrJoin(keys, ", "));
}

std::vector<std::string> KeysOf(const std::vector<Option>& options) {
  std::vector<std::string> keys;
  keys.reserve(options.size());
  for (const Option& option : options) keys.push_back(KeyOfOption(option));
  return keys;
}

absl::Status TextBudget::Spend(const Node& node, size_t bytes) {
  spent_bytes_ += sizeof(std::string) + bytes;
  if (spent_bytes_ <= kMostFilledBytesInAll) return absl::OkStatus();
  return node.Error(absl::StrCat("filled in, the session is past the limit of ",
                                 FormatBytes(kMostFilledBytesInAll), "; shrink the matrix"));
}

absl::StatusOr<std::string> TextOf(const Node& node, const Variables& variables,
                                   TextBudget& budget) {
  RETURN_IF_ERROR(node.Require(Node::Kind::kText));
  if (node.is_literal) return node.text;
  ASSIGN_OR_RETURN(std::string text, At(node, Substitute(node.text, variables)));
  RETURN_IF_ERROR(budget.Spend(node, node.text.size() + text.size()));
  return text;
}

absl::StatusOr<Step> ReadStep(const Node& table, const StepKind& kind, const StepContext& context) {
  return StepReader(table, kind, context).Read();
}

absl::Status CheckRecordingDefaults(const Node& document, const OptionsOfCommand& options_of) {
  const Node* defaults = document.Find("record");
  if (defaults == nullptr) return absl::OkStatus();
  if (const Node* output = defaults->Find("output")) {
    return output->Error(
        "each step has an output of its own; set it there, or set 'output-folder'");
  }
  if (const Node* variables = defaults->Find("env"))
    return variables->Error("variables for all steps go into [env]");
  return defaults->RequireKeysAmong(KeysOf(options_of("record")));
}

}  // namespace tracer
