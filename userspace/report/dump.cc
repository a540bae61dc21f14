#include "report/dump.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "base/text.h"
#include "report/rows.h"
#include "report/value_text.h"

namespace tracer {

const std::string& CallDumper::LineStart(const Profile& profile, FunctionId id) {
  if (id >= line_starts_.size()) line_starts_.resize(id + 1);
  std::optional<std::string>& start = line_starts_[id];
  if (start) return *start;
  const FunctionInfo& function = profile.functions[id];
  const auto matches = [&](const std::string& pattern) {
    return MatchesAny(pattern, SpellingsOf(function));
  };
  if (!patterns_.empty() && std::ranges::none_of(patterns_, matches)) return start.emplace();
  return start.emplace(absl::StrCat(R"({"id":)", id, R"(,"name":)", JsonLine(function.name)));
}

// Only the name needs the JSON library; a document for each call would be ten times slower.
std::string CallDumper::Format(const Profile& profile, absl::Span<const Call> calls) {
  std::string lines;
  for (const Call& call : calls) {
    const std::string& start = LineStart(profile, profile.contexts[call.context].function);
    const Thread& thread = profile.threads[call.thread];
    if (start.empty() || !filter_.Matches(thread)) continue;
    absl::StrAppend(&lines, start, R"(,"pid":)", thread.pid, R"(,"tid":)", thread.tid,
                    R"(,"depth":)", call.depth, R"(,"start_ns":)", call.start_ns,
                    R"(,"duration_ns":)", call.inclusive_ns, R"(,"exclusive_ns":)",
                    call.exclusive_ns);
    if ((call.flags & Call::kUnwound) != 0) lines += R"(,"unwound":true)";
    if ((call.flags & Call::kUnfinished) != 0) lines += R"(,"unfinished":true)";
    if ((call.flags & Call::kEndUnseen) != 0) lines += R"(,"lower_bound":true)";
    if (call.pauses.waiting_ns() > 0)
      absl::StrAppend(&lines, R"(,"waiting_ns":)", call.pauses.waiting_ns());
    if (call.values != nullptr) {
      absl::StrAppend(&lines, R"(,"args":)", JsonLine(ArgumentsAsJson(call.values->arguments)),
                      R"(,"result":)", JsonLine(ValueAsJson(call.values->result)));
    }
    lines += "}\n";
  }
  return lines;
}

std::string CallDumper::FormatEvents(const Profile& profile, const Incidents& incidents) {
  std::string lines;
  for (const Event& event : incidents.events) {
    const std::string& start = LineStart(profile, event.probe);
    if (start.empty() || !filter_.Matches(incidents.ThreadOf(event.task))) continue;
    absl::StrAppend(&lines, start, R"(,"event":true,"pid":)", event.task.pid, R"(,"tid":)",
                    event.task.tid, R"(,"start_ns":)", event.start_ns,
                    R"(,"duration_ns":0,"args":)", JsonLine(ArgumentsAsJson(event.arguments)),
                    "}\n");
  }
  return lines;
}

}  // namespace tracer
