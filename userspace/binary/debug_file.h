// Finding the symbols and DWARF that were stripped from a file.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/untrusted_paths.h"
#include "binary/elf_file.h"
#include "binary/module.h"

namespace tracer {

struct DebugSearch {
  const RootFolder& root;  // The target's.
  std::vector<std::string> given;
  // From a build ID to the path of a downloaded file, or to "".
  std::function<std::string(const std::string&)> download;
};

struct FoundDebugFiles {
  DebugFiles files;
  std::string path;                     // Of the module's own.
  std::vector<std::string> mismatched;  // Files in the right place, but from another build.
};

// Tries the given files, then the build ID, the debuglink, the download and MiniDebugInfo.
// `path` is that of `file`, as /proc shows it.
FoundDebugFiles FindDebugFiles(const ElfFile& file, const std::string& path,
                               const DebugSearch& search);

// A module of this machine, with the debug file that is installed for it, if any.
absl::StatusOr<std::unique_ptr<Module>> OpenWithDebugFile(const std::string& path);

// Asks the servers in DEBUGINFOD_URLS, and caches the file in this user's home.
std::string DownloadDebugFile(const std::string& build_id);

}  // namespace tracer
