#include "plan/patch_safety.h"

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "patch/stub_image.h"
#include "plan/process_traits.h"

namespace tracer {
namespace {

std::optional<std::string> FindUseOfAda(absl::Span<const Module* const> modules) {
  return FindUse(modules, {"__gnat_personality_v0", "__gnat_install_handler"});
}

// A static program that is stripped shows no names, but still has its tables for exceptions.
bool HidesExceptions(const Module& executable) {
  return executable.file().Interpreter().empty() && executable.symbols().stripped() &&
         executable.file().FindSection(".gcc_except_table") != nullptr;
}

}  // namespace

std::optional<std::string> WhyProcessBearsNoPatches(absl::Span<const Module* const> modules) {
  for (const Module* module : modules) {
    if (module->IsGo()) return "Go's runtime must know all code that it interrupts";
  }
  return std::nullopt;
}

std::optional<std::string> WhyModuleBearsNoPatches(const Module& module) {
  const ElfFile& file = module.file();
  if (module.IsLoader()) return "the loader is running while the patches are made";
  if (file.SpanOfCode().size() > kReachOfStubs) return "its code is too large for stubs to reach";
  if (!file.DynamicStrings(DT_TEXTREL).empty()) return "the loader relocates its code";
  for (const char* section : {"xray_instr_map", "__patchable_function_entries", "__mcount_loc"}) {
    if (file.FindSection(section) != nullptr) return "it was built to patch its own code";
  }
  if (file.FindSection("__rseq_cs") != nullptr)
    return "its restartable sequences must stay in place";
  return std::nullopt;
}

bool MayUnwindFromFault(absl::Span<const Module* const> modules) {
  return HidesExceptions(*modules[0]) || FindUseOfAda(modules) ||
         (FindUseOfSignalHandlers(modules) &&
          FindUse(modules, {"__gxx_personality_v0", "__cxa_throw", "_Unwind_RaiseException",
                            "_Unwind_ForcedUnwind", "_Unwind_Backtrace", "backtrace"}));
}

std::optional<std::string> WhyStackOverflowMayUnwind(absl::Span<const Module* const> modules) {
  if (FindUseOfAda(modules)) return "Ada turns a stack overflow into an exception";
  // Sanitizers define both only to intercept them.
  for (const Module* module : modules) {
    const auto uses = [&](absl::string_view name) { return FindUse({module}, {name}).has_value(); };
    if (uses("sigaltstack") && uses("__cxa_throw") && !uses("__sanitizer_print_stack_trace"))
      return absl::StrCat(FileName(module->path()), " may turn a stack overflow into an exception");
  }
  return std::nullopt;
}

}  // namespace tracer
