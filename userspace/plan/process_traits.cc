#include "plan/process_traits.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/text.h"

namespace tracer {

bool IsRuntime(const Module& module) {
  constexpr auto kRuntimeLibraries = std::to_array<absl::string_view>(
      {"libm.so", "libpthread", "libdl.so", "librt.so", "libgcc_s.so", "libstdc++.so", "libc++.so",
       "libc++abi.so"});
  return module.IsCLibrary() || StartsWithAny(FileName(module.path()), kRuntimeLibraries);
}

std::optional<std::string> FindUse(absl::Span<const Module* const> modules,
                                   absl::Span<const absl::string_view> names) {
  for (const Module* module : modules) {
    if (IsRuntime(*module)) continue;
    for (const absl::string_view name : names) {
      if (module->symbols().Imports(name) || module->symbols().FindFunction(name) != nullptr) {
        return absl::StrCat(FileName(module->path()), " uses ", name);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindUseOfSignalHandlers(absl::Span<const Module* const> modules) {
  return FindUse(modules, {"sigaction", "__sigaction", "signal", "sigset", "bsd_signal",
                           "sysv_signal", "__sysv_signal"});
}

}  // namespace tracer
