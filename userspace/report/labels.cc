#include "report/labels.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"

namespace tracer {
namespace {

constexpr size_t kLongestDistinction = 100;

std::string WithShortLibraryNames(absl::string_view name) {
  return absl::StrReplaceAll(
      name, {{"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
              "std::string"},
             {"std::__cxx11::", "std::"},
             {"std::__1::", "std::"},
             {"(anonymous namespace)", "(anon)"}});
}

// Each form says more than the one before.
std::vector<std::string> FormsOf(const Profile& profile, const FunctionInfo& function) {
  if (function.kind == FunctionKind::kPython) {
    return {
        function.name,
        absl::StrCat(function.name, " (", ShortSource(function.source_file, function.source_line),
                     ")"),
        absl::StrCat(function.name, " (", function.source_file, ":", function.source_line, ")")};
  }
  if (function.is_span()) return {function.name};
  const std::string name = WithShortLibraryNames(function.name);
  const std::string brief = BriefName(name);
  std::vector<std::string> forms = {WithoutCloneSuffix(brief), brief};
  for (const std::string& longer :
       {ReplaceTemplateArguments(name, "<…>"), WithoutParameters(name), name}) {
    forms.push_back(longer.size() <= kLongestDistinction ? longer : brief);
  }
  const absl::string_view module = FileName(profile.modules[function.module].path);
  forms.push_back(function.source_file.empty()
                      ? brief
                      : absl::StrCat(brief, " (", FileName(function.source_file), ")"));
  forms.push_back(absl::StrCat(brief, " (", module, ")"));
  forms.push_back(absl::StrCat(brief, " (", module, ", build ",
                               profile.modules[function.module].build_id.substr(0, 7), ")"));
  forms.push_back(absl::StrCat(brief, " (", module, "+0x", absl::Hex(function.file_offset), ")"));
  return forms;
}

std::string DescribePreemption(const ProfileFigures& figures) {
  // Beside the CPU time, since idle threads would drown it in the whole.
  constexpr uint64_t kLeastNs = 1'000'000;
  if (figures.runnable_ns < std::max(kLeastNs, figures.total_cpu_ns / 100)) return "";
  return absl::StrCat("; preempted for ", FormatDuration(figures.runnable_ns));
}

}  // namespace

std::string TitleOf(const RunInfo& run) {
  return absl::StrCat(run.scope, run.scope.empty() || run.command.empty() ? "" : ": ",
                      absl::StrJoin(run.command, " "));
}

std::string DescribeRun(const ReportRows& report) {
  const Profile& profile = report.profile();
  uint64_t calls = 0;
  uint64_t called = 0;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    if (profile.functions[id].is_span()) continue;
    calls += report.Of(id).calls;
    called += report.Of(id).calls > 0 ? 1 : 0;
  }
  size_t threads = 0;
  std::set<std::pair<std::string, uint32_t>> processes;
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    if (report.figures().threads[id].empty()) continue;
    ++threads;
    processes.emplace(profile.threads[id].host, profile.threads[id].pid);
  }
  const RunInfo& run = profile.run;
  const bool has_usdt =
      std::ranges::count(profile.functions, FunctionKind::kUsdt, &FunctionInfo::kind) > 0;
  const size_t traced = profile.CountProbed();
  const std::string probed = absl::StrCat(Counted(calls, "call"), " to ", FormatCount(called),
                                          " of ", Counted(traced, "traced function"));
  return absl::StrCat(FormatDuration(run.duration_ns),
                      run.offset_ns > 0 ? " from " + FormatDuration(run.offset_ns) + " on" : "",
                      run.exit_code ? absl::StrCat(", exit status ", *run.exit_code) : "", ", ",
                      processes.size() > 1 ? Counted(processes.size(), "process") + ", " : "",
                      threads > 0 ? Counted(threads, "thread") + ", " : "",
                      traced > 0 ? probed
                      : has_usdt ? "only USDT probes and samples"
                                 : "only sampled",
                      DescribePreemption(report.figures()));
}

std::string NameWithCaller(const std::string& name, const std::string& caller) {
  return BriefName(name) + (caller.empty() ? "" : " (from " + BriefName(caller) + ")");
}

absl::string_view MarkOf(Quality quality) {
  constexpr std::array kSigns = {"", ">", "<", "~"};
  return kSigns[static_cast<size_t>(quality)];
}

absl::string_view MarkOf(const Time& time) {
  // What was not seen of it may have been long.
  return time.too_short && time.quality != Quality::kLowerBound ? "?" : MarkOf(time.quality);
}

std::string MarkedTime(const Time& time) {
  return time.ns ? absl::StrCat(MarkOf(time), FormatDuration(*time.ns)) : "-";
}

std::string Marks::Show(const Time& time) {
  if (time.ns) used_.insert(MarkOf(time));
  return MarkedTime(time);
}

std::string Marks::ShowCount(uint64_t count, Quality quality) {
  used_.insert(MarkOf(quality));
  return absl::StrCat(MarkOf(quality), FormatCount(count));
}

std::string Marks::Legend() const {
  std::vector<absl::string_view> meanings;
  for (const absl::string_view meaning :
       {"~ an estimate", "> at least", "< at most", "? too short to time"}) {
    if (used_.contains(meaning.substr(0, 1))) meanings.push_back(meaning);
  }
  return absl::StrJoin(meanings, ", ");
}

std::string ShortSource(absl::string_view file, uint32_t line) {
  return line == 0 ? "" : absl::StrCat(FileName(file), ":", line);
}

std::vector<std::string> ShortLabels(const ReportRows& report) {
  const Profile& profile = report.profile();
  std::vector<std::vector<std::string>> forms(profile.functions.size());
  absl::flat_hash_map<std::pair<size_t, std::string>, int> uses;
  // A caller may have begun in an earlier file, and a sample may be too few to count.
  std::vector<bool> occurs(forms.size());
  for (const Context& context : profile.contexts) occurs[context.function] = true;
  profile.samples.MarkFunctions(occurs);
  for (FunctionId id = 0; id < forms.size(); ++id) {
    if (!occurs[id]) continue;
    forms[id] = FormsOf(profile, profile.functions[id]);
    // It must not lengthen the label of its function's own copy.
    if (profile.functions[id].kind == FunctionKind::kInlined) {
      forms[id].resize(1);
      continue;
    }
    for (size_t level = 0; level < forms[id].size(); ++level) ++uses[{level, forms[id][level]}];
  }
  std::vector<std::string> labels(forms.size());
  for (FunctionId id = 0; id < forms.size(); ++id) {
    for (size_t level = 0; level < forms[id].size(); ++level) {
      labels[id] = forms[id][level];
      const bool says_more = level == 0 || labels[id] != forms[id][0];
      if (says_more && uses[{level, labels[id]}] == 1) break;
    }
  }
  return labels;
}

}  // namespace tracer
