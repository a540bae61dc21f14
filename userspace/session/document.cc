#include "session/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/value_lists.h"

namespace tracer {
namespace {

absl::StatusOr<Node> Convert(const toml::node& in, std::string key, const std::string& path,
                             size_t depth) {
  Node out{std::move(key), absl::StrCat(path, ":", in.source().begin.line)};
  if (depth > kMostSessionDepth) return out.Error("this is nested deeper than any session needs");
  if (const toml::table* table = in.as_table()) {
    out.kind = Node::Kind::kTable;
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [name, value] : *table) entries.emplace_back(&name, &value);
    std::ranges::sort(entries, [](const auto& a, const auto& b) {
      return a.first->source().begin < b.first->source().begin;
    });
    for (const auto& [name, value] : entries) {
      ASSIGN_OR_RETURN(out.children.emplace_back(),
                       Convert(*value, std::string(name->str()), path, depth + 1));
    }
  } else if (const toml::array* list = in.as_array()) {
    out.kind = Node::Kind::kList;
    for (const toml::node& item : *list) {
      ASSIGN_OR_RETURN(out.children.emplace_back(), Convert(item, out.key, path, depth + 1));
    }
  } else if (in.is_string()) {
    out.text = in.as_string()->get();
  } else if (in.is_boolean()) {
    out.text = in.as_boolean()->get() ? "true" : "false";
  } else if (in.is_integer()) {
    out.text = absl::StrCat(in.as_integer()->get());
  } else if (in.is_floating_point()) {
    out.text = absl::StrFormat("%.15g", in.as_floating_point()->get());
  } else {
    return out.Error(absl::StrCat("'", out.key, "' is a date or time; put it in quotes"));
  }
  if (absl::StrContains(out.text, '\0')) return out.Error("no command can take a zero byte");
  return out;
}

Node& TableIn(Node& parent, const std::string& key) {
  Node* found = parent.Find(key);
  return found != nullptr ? *found
                          : parent.children.emplace_back(Node{key, "", Node::Kind::kTable});
}

void SetMember(Node& table, Node value) {
  Node* old = table.Find(value.key);
  (old != nullptr ? *old : table.children.emplace_back()) = std::move(value);
}

std::vector<Node*> StepsOf(Node& document) {
  std::vector<Node*> steps;
  if (Node* list = document.Find("step")) {
    for (Node& step : list->children) steps.push_back(&step);
  }
  return steps;
}

bool HasAxis(const Node* matrix, const std::string& name) {
  return matrix != nullptr && matrix->Find(name) != nullptr;
}

// Commas separate the values of an axis.
absl::StatusOr<Node> AsAxis(const Node& value, std::vector<std::string>& warnings) {
  const absl::StatusOr<ValueList> split = SplitValues(value.text);
  if (!split.ok()) return value.Error(split.status().message());
  if (!split->doubt.empty()) warnings.push_back(absl::StrCat(value.place, ": ", split->doubt));
  Node list{value.key, value.place, Node::Kind::kList};
  for (const std::string& item : split->values) list.children.emplace_back(value).text = item;
  return list;
}

absl::Status SetKeyOfStep(const std::string& name, Node value, Node& document,
                          std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  for (Node* step : StepsOf(document)) {
    const Node* own = step->Find("name");
    if (own == nullptr) continue;
    names.push_back(own->text);
    if (own->text != name) continue;
    const bool is_axis = HasAxis(step->Find("matrix"), value.key);
    if (is_axis) {
      ASSIGN_OR_RETURN(value, AsAxis(value, warnings));
    }
    SetMember(is_axis ? *step->Find("matrix") : *step, std::move(value));
    return absl::OkStatus();
  }
  if (name == "record" || name == "vars") {
    SetMember(TableIn(document, name), std::move(value));
    return absl::OkStatus();
  }
  return value.Error(absl::StrCat("no step is named '", name, "'; ",
                                  Suggest(name, names, "--dry-run lists them")));
}

}  // namespace

const Node* Node::Find(absl::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return kind != Kind::kTable || found == children.end() ? nullptr : &*found;
}

Node* Node::Find(absl::string_view name) {
  return const_cast<Node*>(std::as_const(*this).Find(name));
}

absl::Span<const Node> Node::Items() const {
  return kind == Kind::kList ? absl::MakeConstSpan(children) : absl::MakeConstSpan(this, 1);
}

std::vector<std::string> Node::Keys() const {
  std::vector<std::string> keys;
  keys.reserve(children.size());
  for (const Node& child : children) keys.push_back(child.key);
  return keys;
}

absl::Status Node::Error(absl::string_view message) const {
  return absl::InvalidArgumentError(absl::StrCat(place, ": ", message));
}

absl::Status Node::Require(Kind wanted) const {
  constexpr std::array kKinds = {"a single value", "a list, such as [1, 2]",
                                 "a table, such as { key = 1 }"};
  if (kind == wanted) return absl::OkStatus();
  return Error(absl::StrCat("'", key, "' takes ", kKinds[static_cast<size_t>(wanted)]));
}

absl::Status Node::RequireKeysAmong(const std::vector<std::string>& known) const {
  constexpr size_t kMostListed = 16;
  RETURN_IF_ERROR(Require(Kind::kTable));
  for (const Node& child : children) {
    if (std::ranges::count(known, child.key) > 0) continue;
    return child.Error(
        absl::StrCat("'", child.key, "' is no key here; ",
                     Suggest(child.key, known,
                             known.size() <= kMostListed
                                 ? "choose from " + absl::StrJoin(known, ", ")
                                 : "keys are the long options in 'tracer help COMMAND'")));
  }
  return absl::OkStatus();
}

absl::StatusOr<Node> ParseDocument(absl::string_view text, const std::string& path) {
  if (static_cast<size_t>(std::ranges::count(text, '.')) > kMostSessionDots) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is past the limit of ", FormatCount(kMostSessionDots),
                     " dots, each of which may nest a table; split it, or use a matrix"));
  }
  try {
    return Convert(toml::parse(std::string_view(text.data(), text.size())), "", path, 0);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ":", error.source().begin.line, ": ", error.what(),
                     "; this is TOML, where text goes in quotes, as in timeout = \"10s\""));
  }
}

absl::Status ApplySetting(const std::string& setting,
                          const std::vector<std::string>& recording_keys, Node& document,
                          std::vector<std::string>& warnings) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(setting, absl::MaxSplits('=', 1));
  Node value{
      .key = parts.first, .place = "--set " + setting, .text = parts.second, .is_literal = true};
  if (!absl::StrContains(setting, '=')) return value.Error("give KEY=VALUE");
  if (const size_t dot = parts.first.find('.'); dot != std::string::npos) {
    value.key = parts.first.substr(dot + 1);
    return SetKeyOfStep(parts.first.substr(0, dot), std::move(value), document, warnings);
  }
  std::vector<std::string> known = {"timeout", "folder", "output-folder"};
  std::vector<Node*> matrices = {document.Find("matrix")};
  for (Node* step : StepsOf(document)) matrices.push_back(step->Find("matrix"));
  const auto has_axis = [&value](const Node* matrix) { return HasAxis(matrix, value.key); };
  if (std::ranges::any_of(matrices, has_axis)) {
    ASSIGN_OR_RETURN(const Node axis, AsAxis(value, warnings));
    for (Node* matrix : matrices) {
      if (has_axis(matrix)) SetMember(*matrix, axis);
    }
    return absl::OkStatus();
  }
  Node* variables = document.Find("vars");
  if (variables != nullptr && variables->Find(value.key) != nullptr) {
    SetMember(*variables, std::move(value));
  } else if (std::ranges::count(known, value.key) > 0) {
    SetMember(document, std::move(value));
  } else if (std::ranges::count(recording_keys, value.key) > 0) {
    // It must win over the steps' own.
    for (Node* step : StepsOf(document)) {
      if (step->Find("record") == nullptr && step->Find("attach") == nullptr) continue;
      std::erase_if(step->children, [&](const Node& own) { return own.key == value.key; });
    }
    SetMember(TableIn(document, "record"), std::move(value));
  } else {
    matrices.push_back(variables);
    for (const Node* table : matrices) {
      if (table != nullptr) std::ranges::move(table->Keys(), std::back_inserter(known));
    }
    known.insert(known.end(), recording_keys.begin(), recording_keys.end());
    return value.Error(
        absl::StrCat("the session has no '", value.key, "'; ",
                     Suggest(value.key, known, "name a variable, an option, or STEP.KEY")));
  }
  return absl::OkStatus();
}

}  // namespace tracer
