#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "binary/debug_info.h"
#include "binary/elf_file.h"
#include "binary/objects.h"
#include "binary/symbols.h"
#include "binary/system_files.h"
#include "binary/unwind_table.h"
#include "binary/usdt.h"

namespace tracer {

// An executable or shared library. Its tables are read on first use. Not thread-safe.
class Module {
 public:
  // Reads `access_path`, which leads to the file that its users know as `path`.
  static absl::StatusOr<std::unique_ptr<Module>> Open(const std::string& access_path,
                                                      const std::string& path);

  // `inner_path` is the one that its processes use, which differs in a chroot.
  Module(std::string path, absl::string_view inner_path, ElfFile file)
      : path_(std::move(path)), file_(std::move(file)), role_(SystemRoleOf(file_, inner_path)) {}

  // Only before any table is read.
  void UseDebugFiles(DebugFiles files) { debug_files_ = std::move(files); }

  const std::string& path() const { return path_; }
  const ElfFile& file() const { return file_; }
  const SymbolTable& symbols() const;
  const ObjectTable& objects() const;
  const UsdtSites& usdt_sites() const;
  const UnwindTable& unwind_table() const;
  const DebugInfo& debug_info() const;
  // Far cheaper than reading it.
  bool MayHaveDebugInfo() const;

  // Those that only the unwind table shows, named "sub_" and their address. Ordered by address.
  const std::vector<FunctionSymbol>& unnamed_functions() const;
  // Named or not.
  const FunctionSymbol* AnyFunctionAt(uint64_t address) const;

  // Its path, its file name and its soname, which is the name that programs link to.
  std::vector<std::string> Spellings() const;

  // See SystemRole.
  bool IsLoader() const { return role_.is_loader; }
  bool IsCLibrary() const { return role_.is_c_library; }
  bool IsSystemLibrary() const { return role_.is_library; }
  bool IsSystemProgram() const { return role_.is_program; }
  bool IsWrapper() const { return role_.is_wrapper; }

  bool IsProgram() const;
  bool IsGo() const;

 private:
  std::string path_;
  ElfFile file_;
  SystemRole role_;
  DebugFiles debug_files_;
  mutable std::optional<SymbolTable> symbols_;
  mutable std::optional<ObjectTable> objects_;
  mutable std::optional<UsdtSites> usdt_sites_;
  mutable std::optional<bool> may_have_debug_info_;
  mutable std::optional<UnwindTable> unwind_table_;
  mutable std::optional<DebugInfo> debug_info_;
  mutable std::optional<std::vector<FunctionSymbol>> unnamed_functions_;
  mutable std::deque<std::string> made_up_names_;
};

using ModuleSet = absl::flat_hash_set<const Module*>;

}  // namespace tracer
