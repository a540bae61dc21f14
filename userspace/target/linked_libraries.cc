#include "target/linked_libraries.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/exit_codes.h"
#include "base/limits.h"
#include "base/status.h"
#include "os/child.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// The system's loader for the C library that the module was linked with.
const char* LoaderFor(const Module& module) {
  const auto is_musl = [](const std::string& name) {
    return name == "libc.so" || absl::StartsWith(name, "libc.musl-");
  };
  return absl::StrContains(module.file().Interpreter(), "/ld-musl-") ||
                 std::ranges::any_of(module.file().DynamicStrings(DT_NEEDED), is_musl)
             ? kMuslLoaderPath
             : kGlibcLoaderPath;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> LinkedLibraries(const Module& module,
                                                         const std::optional<User>& user) {
  // The loader that the file names could be any program. The system's still runs the file's
  // DT_AUDIT libraries, and trusts its segments.
  ASSIGN_OR_RETURN(Confinement confinement, Confinement::Prepare());
  ASSIGN_OR_RETURN(const ChildResult listing,
                   RunToEnd({.command = {LoaderFor(module), "--list", module.path()},
                             .user = user,
                             .confinement = &confinement}));
  if (listing.exit_code == kExitSignalBase + SIGALRM) {
    return absl::DeadlineExceededError(
        absl::StrCat("the system's loader did not list them within ", kMostLoaderSeconds, " s"));
  }
  if (listing.exit_code != 0) {
    return absl::NotFoundError(
        listing.errors.empty()
            ? absl::StrCat("the system's loader ended with status ", listing.exit_code)
            : absl::StripTrailingAsciiWhitespace(listing.errors));
  }
  std::vector<std::string> paths;
  for (absl::string_view line : absl::StrSplit(listing.output, '\n')) {
    // "\tNAME => PATH (ADDRESS)", or "\tPATH (ADDRESS)".
    line = absl::StripLeadingAsciiWhitespace(line.substr(0, line.rfind(" (0x")));
    if (const size_t arrow = line.find(" => "); arrow != absl::string_view::npos) {
      line.remove_prefix(arrow + std::strlen(" => "));
    }
    if (absl::StrContains(line, '/')) paths.emplace_back(line);
  }
  return paths;
}

}  // namespace tracer
