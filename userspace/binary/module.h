#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "binary/elf_file.h"
#include "binary/symbols.h"
#include "binary/unwind_table.h"

namespace tracer {

// An executable or shared library with its symbols. Not thread-safe.
class Module {
 public:
  // Reads `access_path`, which leads to the file that its users know as `path`.
  static absl::StatusOr<std::unique_ptr<Module>> Open(const std::string& access_path,
                                                      std::string path);

  Module(std::string path, ElfFile file);

  const std::string& path() const { return path_; }
  const ElfFile& file() const { return file_; }
  const SymbolTable& symbols() const { return symbols_; }
  const UnwindTable& unwind_table() const;

  // Its path, its file name and its soname, which is the name that programs link to.
  std::vector<std::string> Spellings() const;

  // Whether it lies in one of the system's library folders.
  bool InSystemFolder() const;
  bool IsGo() const;

 private:
  std::string path_;
  ElfFile file_;
  SymbolTable symbols_;
  mutable std::optional<UnwindTable> unwind_table_;
};

}  // namespace tracer
