#include "target/jit_flags.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "target/proc.h"

namespace tracer {
namespace {

// Both runtimes also take flags from the environment, and V8 takes "_" for "-".
std::string MissingFlags(pid_t thread, std::vector<absl::string_view> flags) {
  std::string given = ReadFile(ProcPath(thread, "cmdline")).value_or("") +
                      ReadFile(ProcPath(thread, "environ")).value_or("");
  std::ranges::replace(given, '_', '-');
  std::erase_if(flags, [&given](absl::string_view flag) { return absl::StrContains(given, flag); });
  return absl::StrJoin(flags, " ");
}

}  // namespace

bool IsJavaRuntime(const Module& module) { return FileName(module.path()) == "libjvm.so"; }

bool IsNodeRuntime(const Module& module) { return module.file().Exports("node_module_register"); }

std::string NoteOnJavaFlags(pid_t thread) {
  const std::string missing = MissingFlags(
      thread,
      {"-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"});
  if (missing.empty()) return "";
  return absl::StrCat("For the names and callers of Java methods, run java with ", missing, ".",
                      absl::StrContains(missing, "AtExit")
                          ? " For one that runs on, 'jcmd PID Compiler.perfmap' gives the names."
                          : "");
}

std::string NoteOnNodeFlags(pid_t thread) {
  const std::string missing =
      MissingFlags(thread, {"--perf-basic-prof", "--interpreted-frames-native-stack"});
  if (missing.empty()) return "";
  return absl::StrCat("For the names of all JavaScript functions, run node with ", missing, ".");
}

}  // namespace tracer
