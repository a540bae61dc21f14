#include "record/sample_names.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "binary/demangle.h"
#include "bpf/shared.h"
#include "target/proc.h"

namespace tracer {
namespace {

struct JitSymbol {
  uint64_t end = 0;
  std::string name;
};
using JitMap = std::map<uint64_t, JitSymbol>;

// Lines of "START SIZE NAME", in hexadecimal. Of two with one start, the later holds.
JitMap ReadJitMap(pid_t pid) {
  // It lies in /tmp, where anyone may put a link to a file that only root can read.
  const UniqueFd file(
      open(JitMapPath(pid).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  JitMap map;
  const std::string text = ReadToEnd(file.get()).value_or("");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 2));
    uint64_t start = 0;
    uint64_t size = 0;
    if (fields.size() == 3 && absl::SimpleHexAtoi(fields[0], &start) &&
        absl::SimpleHexAtoi(fields[1], &size)) {
      map[start] = {start + size, std::string(fields[2])};
    }
  }
  return map;
}

class SampleNamer {
 public:
  SampleNamer(absl::Span<const Module* const> modules, Catalog& catalog) : catalog_(catalog) {
    for (const Module* module : modules) {
      modules_[{module->file().stamp().inode, module->file().stamp().size}] = module;
    }
  }

  void Run(const SampleCounts& counts, ClockSamples& samples) {
    std::map<std::pair<ContextId, FunctionId>, uint64_t> by_context;
    for (const auto& [place, count] : counts) {
      if (place.place == SAMPLE_IN_PROBE) {
        samples.in_probes += count;
      } else if (const std::optional<FunctionId> function =
                     place.place == SAMPLE_IN_FILE ? InFile(place, count) : InMemory(place)) {
        by_context[{place.context, *function}] += count;
      } else {
        samples.unattributed += count;
        if (place.context != kRootContext) samples.unattributed_under[place.context] += count;
      }
    }
    for (const auto& [ids, count] : by_context)
      samples.by_context.push_back({ids.first, ids.second, count});
    AddLines(samples);
  }

 private:
  std::optional<FunctionId> InFile(const SamplePlace& place, uint64_t count) {
    const auto found = modules_.find({place.owner, place.file_bytes});
    if (found == modules_.end()) return std::nullopt;
    const Module& module = *found->second;
    const uint64_t address = module.file().AddressOfOffset(place.offset).value_or(0);
    const FunctionSymbol* symbol = module.symbols().FunctionContaining(address);
    if (const auto range = module.unwind_table().RangeContaining(address);
        range && symbol == nullptr) {
      symbol = module.AnyFunctionAt(range->start);
    }
    if (symbol == nullptr) return std::nullopt;
    const FunctionId function = catalog_.AddSampled(module, module.symbols().OwnerOf(*symbol));
    by_address_[{function, &module, address}] += count;
    return function;
  }

  std::optional<FunctionId> InMemory(const SamplePlace& place) {
    if (place.place == SAMPLE_IN_VDSO) return catalog_.AddFileless("[vdso]", "[vdso]");
    if (place.place != SAMPLE_IN_MEMORY) return std::nullopt;
    const auto [map, is_new] = jit_maps_.try_emplace(place.owner);
    if (is_new) map->second = ReadJitMap(static_cast<pid_t>(place.owner));
    const auto after = map->second.upper_bound(place.offset);
    if (after == map->second.begin() || place.offset >= std::prev(after)->second.end)
      return std::nullopt;
    return catalog_.AddFileless("[jit]", std::prev(after)->second.name);
  }

  void AddLines(ClockSamples& samples) const {
    std::map<std::tuple<FunctionId, std::string, uint32_t>, std::pair<std::string, uint64_t>> lines;
    for (const auto& [key, count] : by_address_) {
      const auto& [function, module, address] = key;
      const std::optional<SourceLine> source = module->debug_info().LineOf(address);
      if (!source) continue;
      const auto [line, is_new] = lines.try_emplace({function, source->file, source->line});
      if (is_new) line->second.first = Demangle(module->debug_info().InlinedFunctionAt(address));
      line->second.second += count;
    }
    for (const auto& [key, value] : lines) {
      const auto& [function, file, line] = key;
      samples.by_line.push_back({function, file, line, value.first, value.second});
    }
  }

  Catalog& catalog_;
  std::map<std::pair<uint32_t, uint64_t>, const Module*> modules_;
  std::map<uint32_t, JitMap> jit_maps_;
  std::map<std::tuple<FunctionId, const Module*, uint64_t>, uint64_t> by_address_;
};

}  // namespace

void NameSamples(const SampleCounts& counts, absl::Span<const Module* const> modules,
                 Catalog& catalog, Profile& profile) {
  SampleNamer(modules, catalog).Run(counts, profile.samples);
  catalog.CopyNewInto(profile);
}

}  // namespace tracer
