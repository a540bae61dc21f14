#include "record/sample_names.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/limits.h"
#include "binary/demangle.h"
#include "bpf/shared.h"
#include "code/call_graph.h"
#include "target/proc.h"

namespace tracer {

// Lines of "START SIZE NAME", in hexadecimal. Of two with one start, the later holds.
void SampleNamer::JitMap::ReadMore(pid_t pid) {
  // It lies in /tmp, where anyone may put a link to a file that only root can read.
  const UniqueFd file(
      open(JitMapPath(pid).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  if (status.st_size < bytes_read) *this = {};
  lseek(file.get(), bytes_read, SEEK_SET);
  const std::string text = ReadToEnd(file.get(), kMostTextBytes).value_or("");
  // The last line may be half written, so it is read again.
  bytes_read += static_cast<off_t>(text.rfind('\n') + 1);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 2));
    uint64_t start = 0;
    uint64_t size = 0;
    if (fields.size() == 3 && absl::SimpleHexAtoi(fields[0], &start) &&
        absl::SimpleHexAtoi(fields[1], &size)) {
      symbols[start] = {start + size, std::string(fields[2])};
    }
  }
}

void SampleNamer::Add(const SampleCounts& counts) {
  for (const auto& [place, count] : counts) unnamed_[place] += count;
}

void SampleNamer::NameWhatIsKnown(absl::Span<const Module* const> modules, ClockSamples& samples) {
  std::map<std::pair<uint32_t, uint64_t>, const Module*> files;
  for (const Module* module : modules) {
    files[{module->file().stamp().inode, module->file().stamp().size}] = module;
  }
  fresh_maps_.clear();
  std::erase_if(unnamed_, [&](const auto& entry) {
    const auto& [place, count] = entry;
    if (place.place == SAMPLE_IN_PROBE) {
      samples.in_probes += count;
      return true;
    }
    const auto file =
        place.place == SAMPLE_IN_FILE ? files.find({place.owner, place.file_bytes}) : files.end();
    const std::optional<FunctionId> function =
        file != files.end() ? InFile(*file->second, place.offset, count) : InMemory(place);
    if (function) samples.Add(ContextSamples{place.context, *function, count});
    return function.has_value();
  });
  // Trying them again each time must not grow costly.
  constexpr size_t kMostKept = 20'000;
  if (unnamed_.size() > kMostKept) GiveUpOnUnnamed(samples);
}

void SampleNamer::GiveUpOnUnnamed(ClockSamples& samples) {
  for (const auto& [place, count] : std::exchange(unnamed_, {})) {
    samples.unattributed += count;
    if (place.context != kRootContext) samples.unattributed_under[place.context] += count;
  }
}

std::optional<FunctionId> SampleNamer::InFile(const Module& module, uint64_t offset,
                                              uint64_t count) {
  const uint64_t address = module.file().AddressOfOffset(offset).value_or(0);
  const FunctionSymbol* symbol = module.symbols().FunctionContaining(address);
  if (symbol == nullptr) {
    if (const absl::string_view import = ImportBehindStub(module, address); !import.empty())
      return catalog_.AddFileless("[plt]", absl::StrCat(Demangle(WithoutVersion(import)), "@plt"));
    const std::optional<AddressRange> range = module.unwind_table().RangeContaining(address);
    if (range) symbol = module.AnyFunctionAt(range->start);
  }
  if (symbol == nullptr) return std::nullopt;
  const FunctionId function = catalog_.AddSampled(module, module.symbols().OwnerOf(*symbol));
  by_address_[{function, &module, address}] += count;
  return function;
}

std::optional<FunctionId> SampleNamer::InMemory(const SamplePlace& place) {
  if (place.place == SAMPLE_IN_VDSO) return catalog_.AddFileless("[vdso]", "[vdso]");
  if (place.place != SAMPLE_IN_MEMORY) return std::nullopt;
  JitMap& map = jit_maps_[place.owner];
  if (fresh_maps_.insert(place.owner).second) map.ReadMore(static_cast<pid_t>(place.owner));
  auto symbol = map.symbols.upper_bound(place.offset);
  if (symbol == map.symbols.begin() || place.offset >= (--symbol)->second.first)
    return std::nullopt;
  return catalog_.AddFileless("[jit]", symbol->second.second);
}

void SampleNamer::Finish(ClockSamples& samples) {
  GiveUpOnUnnamed(samples);
  std::set<std::tuple<FunctionId, std::string, uint32_t>> known;
  for (const auto& [key, count] : std::exchange(by_address_, {})) {
    const auto& [function, module, address] = key;
    if (module->file().WasOverwritten()) continue;
    const std::optional<SourceLine> source = module->debug_info().LineOf(address);
    if (!source) continue;
    const bool is_new = known.emplace(function, source->file, source->line).second;
    samples.Add(LineSamples{function, source->file, source->line,
                            is_new ? Demangle(module->debug_info().InlinedFunctionAt(address)) : "",
                            count});
  }
}

}  // namespace tracer
