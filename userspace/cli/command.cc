#include "cli/command.h"

#include "absl/strings/str_join.h"

namespace tracer {

Setter SetFlag(bool& flag, bool value) {
  return [&flag, value](const std::string& /*text*/) {
    flag = value;
    return absl::OkStatus();
  };
}

Setter SetText(std::string& text) {
  return [&text](const std::string& value) {
    text = value;
    return absl::OkStatus();
  };
}

Setter AppendText(std::vector<std::string>& texts) {
  return [&texts](const std::string& value) {
    texts.push_back(value);
    return absl::OkStatus();
  };
}

absl::Status UnknownChoice(absl::string_view text, const std::vector<std::string>& choices) {
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not known; choose from ", absl::StrJoin(choices, ", ")));
}

Option TextOrJsonOption(bool& json) {
  return {"--format", "FORMAT", "text (the default) or json",
          SetChoice<bool>(json, {{"text", false}, {"json", true}})};
}

}  // namespace tracer
