// Which modules belong to the system rather than to the program. Nix, conda and toolchains of one's
// own keep these anywhere, so where possible they are known by what they are.
#pragma once

#include "absl/strings/string_view.h"
#include "binary/elf_file.h"

namespace tracer {

// The empty function that loaders call for debuggers whenever their list of libraries changes.
constexpr const char* kLoaderHook = "_dl_debug_state";

struct SystemRole {
  bool is_loader = false;
  bool is_c_library = false;  // Or its loader. In musl they are one file.
  bool is_library = false;    // A language's runtime, or any library in the system's folders.
  bool is_program = false;    // It is in the system's folders.
  bool is_wrapper = false;    // A shell, or a program such as env that is there to run another.
};

// `path` is as the processes that use the file see it.
SystemRole SystemRoleOf(const ElfFile& file, absl::string_view path);

}  // namespace tracer
