#include "experiment/sizes.h"

#include <glob.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "analysis/growth.h"
#include "base/status.h"
#include "base/units.h"
#include "experiment/value_lists.h"
#include "experiment/variables.h"

namespace tracer {
namespace {

constexpr size_t kMostSizes = 200;

absl::Status BadVariation(absl::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrCat(what, "; write such as n=1000..64000:x2, n=10,20,50 or file=data/*.txt"));
}

absl::Status AddRange(uint64_t first, absl::string_view rest, std::vector<SizedInput>& inputs) {
  std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(rest, absl::MaxSplits(':', 1));
  if (parts.second.empty()) parts.second = "x2";
  const bool multiplies = absl::ConsumePrefix(&parts.second, "x");
  const uint64_t last = ParseWholeNumber(parts.first).value_or(UINT64_MAX);
  double step = 0;
  if (!absl::SimpleAtod(parts.second, &step)) {
    step = static_cast<double>(ParseWholeNumber(parts.second).value_or(0));
  }
  if (first == 0 || last > INT64_MAX / 2 || !(multiplies ? step > 1 : step >= 1)) {
    return BadVariation("a range needs whole numbers above 0, and a step that makes them grow");
  }
  // Half a unit more, so that rounding keeps the last.
  for (auto size = static_cast<double>(first);
       size < static_cast<double>(last) + 0.5 && inputs.size() <= kMostSizes;
       size = multiplies ? size * step : size + step) {
    const auto whole = static_cast<uint64_t>(std::llround(size));
    inputs.push_back({absl::StrCat(whole), whole});
  }
  return absl::OkStatus();
}

absl::Status AddFiles(const std::string& pattern, std::vector<SizedInput>& inputs) {
  glob_t found{};
  const absl::Cleanup release = [&found] { globfree(&found); };
  glob(pattern.c_str(), GLOB_NOCHECK, nullptr, &found);
  for (const char* path : absl::MakeSpan(found.gl_pathv, found.gl_pathc)) {
    std::error_code error;
    inputs.push_back({path, std::filesystem::file_size(path, error)});
    if (error)
      return BadVariation(absl::StrCat("'", path, "' is neither a whole number nor a file"));
  }
  return absl::OkStatus();
}

absl::Status AddInputs(const std::string& item, std::vector<SizedInput>& inputs) {
  if (item.empty()) return absl::OkStatus();
  if (uint64_t size = 0; absl::SimpleAtoi(item, &size)) {
    inputs.push_back({item, size});
    return absl::OkStatus();
  }
  const size_t dots = item.find("..");
  const std::optional<uint64_t> size = ParseWholeNumber(item.substr(0, dots));
  // A file may well be called 10k.
  if (std::error_code ignored; !size || std::filesystem::is_regular_file(item, ignored)) {
    return AddFiles(item, inputs);
  }
  if (dots != std::string::npos) return AddRange(*size, item.substr(dots + 2), inputs);
  inputs.push_back({absl::StrCat(*size), *size});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Variation> ParseVariation(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  if (!IsVariableName(parts.first))
    return BadVariation(absl::StrCat("'", text, "' does not begin with a name and ="));
  Variation variation{parts.first};
  std::vector<SizedInput>& inputs = variation.inputs;
  ASSIGN_OR_RETURN(const ValueList list, SplitValues(parts.second));
  for (const std::string& item : list.values) {
    RETURN_IF_ERROR(AddInputs(std::string(absl::StripAsciiWhitespace(item)), inputs));
  }
  if (inputs.size() > kMostSizes)
    return BadVariation(absl::StrCat("that is over ", kMostSizes, " sizes"));
  std::ranges::stable_sort(inputs, {}, &SizedInput::size);
  const auto same_size = [](const SizedInput& a, const SizedInput& b) { return a.size == b.size; };
  inputs.erase(std::unique(inputs.begin(), inputs.end(), same_size), inputs.end());
  std::erase_if(inputs, [](const SizedInput& input) { return input.size == 0; });
  if (inputs.size() >= kFewestSizes) return variation;
  if (!list.doubt.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(list.doubt, "; a fit needs at least ", kFewestSizes, " sizes"));
  }
  return BadVariation(absl::StrCat("a fit needs at least ", kFewestSizes,
                                   " different sizes above 0, and this gives ", inputs.size()));
}

absl::StatusOr<std::vector<std::string>> CommandFor(const std::vector<std::string>& command,
                                                    const std::string& variable,
                                                    const std::string& value) {
  std::vector<std::string> words;
  for (size_t i = 0; i < command.size(); ++i) {
    const bool is_script = i >= 2 && command[i - 1] == "-c" && absl::EndsWith(command[i - 2], "sh");
    ASSIGN_OR_RETURN(words.emplace_back(), (is_script ? SubstituteInScript : Substitute)(
                                               command[i], {{variable, value}}));
  }
  if (words != command) return words;
  return absl::InvalidArgumentError(
      absl::StrCat("the command has no {", variable,
                   "}, so every run would be the same; put it where the size goes"));
}

}  // namespace tracer
