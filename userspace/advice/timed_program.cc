#include "advice/timed_program.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/strip.h"
#include "binary/debug_file.h"

namespace tracer {
namespace {

// Of the run.
constexpr double kLeastSaving = 0.02;
constexpr size_t kLargestClosure = 100;

// Of the C library. Setting errno does not count, nor does ending a broken program.
bool IsPureImport(absl::string_view name) {
  constexpr auto kReaders = std::to_array<absl::string_view>({"bcmp",
                                                              "memchr",
                                                              "memcmp",
                                                              "memmem",
                                                              "memrchr",
                                                              "strcasecmp",
                                                              "strchr",
                                                              "strcmp",
                                                              "strcspn",
                                                              "strlen",
                                                              "strncasecmp",
                                                              "strncmp",
                                                              "strnlen",
                                                              "strpbrk",
                                                              "strrchr",
                                                              "strspn",
                                                              "strstr",
                                                              "tolower",
                                                              "toupper",
                                                              "__ctype_b_loc",
                                                              "__ctype_tolower_loc",
                                                              "__ctype_toupper_loc",
                                                              "__stack_chk_fail",
                                                              "__assert_fail",
                                                              "abort"});
  constexpr auto kMathematics = std::to_array<absl::string_view>(
      {"acos", "asin",  "atan",  "atan2", "cbrt",  "ceil", "cos",   "cosh",
       "exp",  "exp2",  "floor", "fmod",  "hypot", "log",  "log10", "log2",
       "pow",  "round", "sin",   "sinh",  "sqrt",  "tan",  "tanh"});
  return std::ranges::count(kReaders, name) > 0 ||
         std::ranges::count(kMathematics, absl::StripSuffix(name, "f")) > 0;
}

}  // namespace

TimedProgram::TimedProgram(const Profile& profile)
    : profile_(profile), figures_(ComputeFigures(profile, Times::kLessProbeCost)) {
  for (const auto& [path, build_id] : profile.modules) {
    std::unique_ptr<Module>& module = modules_.emplace_back();
    if (path.starts_with('[')) continue;  // It has no file.
    auto opened = OpenWithDebugFile(path);
    if (!opened.ok() || (*opened)->file().BuildId() != build_id) {
      unread_modules_.push_back(path);
    } else if (!(*opened)->IsSystemLibrary() && !(*opened)->IsGo()) {
      module = *std::move(opened);
    }
  }
  total_ns_ = static_cast<double>(std::max(figures_.total_cpu_ns, profile.run.duration_ns));
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const std::optional<Place> place = PlaceOf(id);
    if (!place || (figures_.functions[id].calls == 0 && CostNs(id) == 0)) continue;
    ids_[*place] = id;
    own_functions_.push_back(id);
  }
}

std::optional<TimedProgram::Place> TimedProgram::PlaceOf(FunctionId id) const {
  const FunctionInfo& function = profile_.functions[id];
  const Module* module = modules_[function.module].get();
  if (module == nullptr || function.kind != FunctionKind::kNative) return std::nullopt;
  return Place{module, module->file().AddressOfOffset(function.file_offset).value_or(0)};
}

std::optional<TimedProgram::Code> TimedProgram::CodeOf(FunctionId id) const {
  const std::optional<Place> place = PlaceOf(id);
  if (!place) return std::nullopt;
  absl::StatusOr<FunctionBody> body = FunctionBody::Decode(*place->first, place->second);
  if (!body.ok()) return std::nullopt;
  return Code{place->first, *std::move(body)};
}

std::optional<TimedProgram::Place> TimedProgram::Resolve(const Module& from,
                                                         const Destination& destination) const {
  if (destination.address) return Place{&from, *destination.address};
  for (const std::unique_ptr<Module>& module : modules_) {
    const FunctionSymbol* symbol =
        module ? module->symbols().FindFunction(WithoutVersion(destination.import)) : nullptr;
    if (symbol != nullptr && symbol->source_file.empty())
      return Place{module.get(), symbol->range.start};
  }
  return std::nullopt;
}

std::optional<FunctionId> TimedProgram::Find(const Module& from,
                                             const Destination& destination) const {
  const auto found = ids_.find(Resolve(from, destination).value_or(Place()));
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<FunctionId> TimedProgram::FindIn(const Profile& other, FunctionId id) const {
  const FunctionInfo& wanted = profile_.functions[id];
  const auto found = std::ranges::find_if(other.functions, [&](const FunctionInfo& function) {
    return function.file_offset == wanted.file_offset && !function.unprobed &&
           other.modules[function.module].path == profile_.modules[wanted.module].path;
  });
  if (found == other.functions.end()) return std::nullopt;
  return found - other.functions.begin();
}

TimedProgram::Closure TimedProgram::ClosureOf(FunctionId id) const {
  const std::optional<Place> start = PlaceOf(id);
  if (!start) return {.is_pure = false};
  Closure closure;
  std::set<Place> seen = {*start};
  for (std::vector<Place> pending = {*start}; !pending.empty() && closure.is_pure;) {
    const Place place = pending.back();
    pending.pop_back();
    const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(*place.first, place.second);
    if (!body.ok() || seen.size() > kLargestClosure) return {.is_pure = false};
    const Effects effects = EffectsOf(*place.first, *body);
    closure.is_pure = !effects.writes_shared_memory && !effects.calls_kernel;
    closure.reads_shared_memory |= effects.reads_shared_memory;
    for (const Destination& callee : effects.callees) {
      if (IsPureImport(NameOf(*place.first, callee))) continue;
      const std::optional<Place> next = Resolve(*place.first, callee);
      closure.is_pure &= next.has_value();
      if (next && seen.insert(*next).second) pending.push_back(*next);
    }
  }
  return closure;
}

bool TimedProgram::IsAboveNoise(double saving_ns, double basis_ns) const {
  // Of n samples, the next run has about the root of n more or fewer.
  const double noise_ns = 3 * std::sqrt(basis_ns * static_cast<double>(profile_.samples.period_ns));
  return saving_ns > std::max({kLeastSaving * total_ns_, noise_ns, 1e6});
}

}  // namespace tracer
