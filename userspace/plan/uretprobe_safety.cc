#include "plan/uretprobe_safety.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "plan/process_traits.h"
#include "x86/platform.h"

namespace tracer {
namespace {

constexpr auto kUnsafeAlone = std::to_array<absl::string_view>({
    // Code that is not known yet.
    "dlopen",
    "dlmopen",
    "dlsym",
    "dlvsym",
    // The kernel takes pending returns below a handler's stack for stale, and drops them.
    "sigaltstack",
    // Unwinds from a signal handler.
    "pthread_cancel",
    // May install a seccomp filter, which some kernels apply to the uretprobe system call.
    "prctl",
    "syscall",
    "seccomp_load",
});

constexpr auto kLeavesOrWalksStack = std::to_array<absl::string_view>(
    {"backtrace", "_Unwind_Backtrace", "unw_backtrace", "unw_step", kLibunwindLocalStep,
     kLibunwindGenericStep, "__cxa_throw", "_Unwind_Resume", "_Unwind_RaiseException",
     "_Unwind_ForcedUnwind", "pthread_exit", "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk",
     "swapcontext", "setcontext", "__gxx_personality_v0"});

// clang-format off
constexpr auto kHarmlessImports = std::to_array<absl::string_view>({
    "memcpy", "memmove", "memset", "memcmp", "bcmp", "memchr", "strlen", "strnlen", "strcmp",
    "strncmp", "strchr", "strrchr", "strcpy", "strncpy", "strstr", "__memcpy_chk", "__memset_chk",
    "sqrt", "sqrtf", "sin", "cos", "tan", "sincos", "exp", "log", "log2", "pow", "fmod", "floor",
    "ceil", "clock_gettime", "gettimeofday", "time", "sleep", "usleep", "nanosleep",
    "clock_nanosleep", "__errno_location", "__stack_chk_fail"});
// clang-format on

// The first library that a module links and that is not among them.
std::optional<std::string> FindMissingLibrary(absl::Span<const Module* const> modules) {
  absl::flat_hash_set<std::string> present;
  for (const Module* module : modules) {
    for (std::string& name : module->Spellings()) present.insert(std::move(name));
  }
  for (const Module* module : modules) {
    for (const std::string& name : module->file().DynamicStrings(DT_NEEDED)) {
      if (!present.contains(name)) return name;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> WhyUretprobesAreUnsafe(absl::Span<const Module* const> modules,
                                                  bool has_seccomp_filter) {
  if (has_seccomp_filter) return "the process has a seccomp filter";
  for (const Module* module : modules) {
    if (module->IsGo()) return absl::StrCat(FileName(module->path()), " is written in Go");
  }
  const Module& first = *modules.front();
  if (first.file().Interpreter().empty()) {
    return absl::StrCat(FileName(first.path()), " does not show what it asks of the system");
  }
  if (const auto missing = FindMissingLibrary(modules)) return *missing + " is not known yet";
  if (std::optional<std::string> use = FindUse(modules, kUnsafeAlone)) return use;
  const std::optional<std::string> handles = FindUseOfSignalHandlers(modules);
  const std::optional<std::string> walks = FindUse(modules, kLeavesOrWalksStack);
  if (handles && walks) return absl::StrCat(*handles, " and ", *walks);
  return std::nullopt;
}

bool ImportsAreHarmless(const CallClosure& closure, absl::Span<const Module* const> modules) {
  return std::ranges::all_of(closure.imports, [&](absl::string_view name) {
    const auto overrides = [name](const Module* module) {
      return module->symbols().FindFunction(name) != nullptr && !IsRuntime(*module);
    };
    return std::ranges::count(kHarmlessImports, name) > 0 &&
           std::ranges::none_of(modules, overrides);
  });
}

}  // namespace tracer
