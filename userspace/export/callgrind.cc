// The format is in chapter 3 of Valgrind's technical documentation, "Callgrind Format
// Specification".
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "export/exports.h"
#include "report/labels.h"

namespace tracer {
namespace {

// Numbers each name at its first use, which also keeps one that starts with "(" from being misread.
class NameTable {
 public:
  std::string operator()(const std::string& name) {
    const auto [entry, is_new] = ids_.try_emplace(name, ids_.size() + 1);
    return absl::StrCat("(", entry->second, ")", is_new ? " " + Printable(name) : "");
  }

 private:
  absl::flat_hash_map<std::string, size_t> ids_;
};

}  // namespace

absl::Status ExportCallgrind(const ExportInput& input, const Sink& sink) {
  const Profile& profile = input.report.profile();
  const TreeTotals totals = AddUp(WithoutInlined(input.report.Stacks()));
  NameTable objects;
  NameTable files;
  NameTable functions;
  const FunctionInfo unknown{.name = std::string(kUnknownCode)};
  const auto info = [&](FunctionId id) -> const FunctionInfo& {
    return id == kNoFunction ? unknown : profile.functions[id];
  };
  const auto place = [&](FunctionId id, const char* object, const char* file,
                         const char* function) {
    const std::string module = id == kNoFunction ? "???" : profile.modules[info(id).module].path;
    return absl::StrCat(object, objects(module), "\n", file,
                        files(info(id).source_file.empty() ? "???" : info(id).source_file), "\n",
                        function, functions(info(id).name), "\n");
  };
  std::string text = absl::StrCat(
      "# callgrind format\nversion: 1\ncreator: tracer\ncmd: ", Printable(TitleOf(profile.run)),
      "\npositions: line\nevent: ns : Nanoseconds\nevents: ns\nsummary: ",
      input.report.figures().total_self_ns, "\n");
  for (const auto& [id, total] : totals.functions) {
    const uint64_t self_ns = id == kNoFunction ? input.report.figures().unattributed_ns
                                               : input.report.Of(id).self.ns.value_or(0);
    absl::StrAppend(&text, "\n", place(id, "ob=", "fl=", "fn="), info(id).source_line, " ", self_ns,
                    "\n");
    for (auto edge = totals.edges.lower_bound({id, 0});
         edge != totals.edges.end() && edge->first.first == id; ++edge) {
      const FunctionId callee = edge->first.second;
      // Readers take the cost after no calls to be the caller's own.
      absl::StrAppend(&text, place(callee, "cob=", "cfi=", "cfn="),
                      "calls=", std::max<uint64_t>(edge->second.calls, 1), " ",
                      info(callee).source_line, "\n", info(id).source_line, " ",
                      edge->second.total_ns, "\n");
    }
  }
  return sink(text);
}

}  // namespace tracer
