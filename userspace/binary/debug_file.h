// Finding the symbols and DWARF that were stripped from a file.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "binary/elf_file.h"
#include "binary/module.h"

namespace tracer {

struct DebugSearch {
  std::string root;  // Leads to the target's root folder, which may be a container's; may be empty.
  std::vector<std::string> given;
  // From a build ID to the path of a downloaded file, or to "".
  std::function<std::string(const std::string&)> download;
};

struct DebugFile {
  std::optional<ElfFile> file;
  std::string path;
  std::vector<std::string> mismatched;  // Files in the right place, but from another build.
};

// Tries the given files, then the build ID, the debuglink, the download and MiniDebugInfo.
// `path` is where the target has `file`.
DebugFile FindDebugFile(const ElfFile& file, const std::string& path, const DebugSearch& search);

// A module of this machine, with the debug file that is installed for it, if any.
absl::StatusOr<std::unique_ptr<Module>> OpenWithDebugFile(const std::string& path);

// Asks the servers in DEBUGINFOD_URLS, and caches the file in this user's home.
std::string DownloadDebugFile(const std::string& build_id);

}  // namespace tracer
