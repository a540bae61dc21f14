#include "advice/advice_report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/units.h"
#include "report/labels.h"

namespace tracer {

namespace {

std::string WhereTimeGoes(const TimedProgram& program) {
  const std::vector<FunctionFigures>& functions = program.figures().functions;
  const auto hottest = std::ranges::max_element(
      functions, {}, [](const FunctionFigures& function) { return function.cpu.ns; });
  if (hottest == functions.end() || hottest->cpu.ns.value_or(0) == 0) return "";
  const FunctionId id = hottest - functions.begin();
  const std::string& module =
      program.profile().modules[program.profile().functions[id].module].path;
  return absl::StrCat(
      " The hottest function is ", BriefNameOf(program, id), " in ", FileName(module), ", with ",
      FormatShare(*hottest->cpu.ns, program.figures().total_cpu_ns), " of the CPU time.",
      program.CodeOf(id) ? "" : " The system's libraries, Go and scripts get no advice.");
}

}  // namespace

std::string AdviceAsText(const std::vector<Advice>& advice, const TimedProgram& program,
                         const TextStyle& style) {
  const uint64_t whole_ns = std::llround(program.total_ns());
  if (advice.empty()) {
    return style.Paragraph(
        absl::StrCat("No advice: in this run of ", FormatDuration(whole_ns),
                     ", no reordering of checks, inlining or memoizing is seen to "
                     "save more than noise.",
                     WhereTimeGoes(program), " 'sudo tracer COMMAND' shows where the time goes."));
  }
  std::string text;
  for (const Advice& item : advice) {
    const uint64_t saving_ns = std::llround(item.saving_ns);
    absl::StrAppend(&text, text.empty() ? "" : "\n",
                    style.Bold(style.Paragraph(absl::StrCat(
                        &item - advice.data() + 1, ". ", item.kind, ", ",
                        item.source ? ShortSource(item.source->file, item.source->line)
                                    : std::string(FileName(item.module)),
                        ": saves about ", FormatDuration(saving_ns), " of ",
                        FormatDuration(whole_ns), " (", FormatShare(saving_ns, whole_ns), ")"))));
    for (const std::string* part : {&item.change, &item.evidence, &item.caveat}) {
      if (!part->empty()) text += style.Paragraph(*part);
    }
  }
  return text;
}

Json AdviceAsJson(const std::vector<Advice>& advice, double total_ns) {
  Json items = Json::array();
  for (const Advice& item : advice) {
    const std::string text = absl::StrCat(item.change, " ", item.evidence, " ", item.caveat);
    items.push_back({{"kind", item.kind},
                     {"function", item.function},
                     {"module", item.module},
                     {"source_file", item.source ? Json(item.source->file) : Json()},
                     {"source_line", item.source ? Json(item.source->line) : Json()},
                     {"saving_ns", std::llround(item.saving_ns)},
                     {"text", std::string(absl::StripTrailingAsciiWhitespace(text))}});
  }
  return {
      {"schema", kJsonSchema}, {"total_ns", std::llround(total_ns)}, {"advice", std::move(items)}};
}

}  // namespace tracer
