#include "binary/module.h"

#include <algorithm>

#include "base/files.h"
#include "base/status.h"
#include "binary/go_symbols.h"

namespace tracer {

absl::StatusOr<std::unique_ptr<Module>> Module::Open(const std::string& access_path,
                                                     const std::string& path) {
  ASSIGN_OR_RETURN(ElfFile file, ElfFile::Open(access_path, path));
  return std::make_unique<Module>(path, path, std::move(file));
}

const SymbolTable& Module::symbols() const {
  if (!symbols_) symbols_.emplace(file_, debug_files_.own ? &*debug_files_.own : nullptr);
  return *symbols_;
}

const ObjectTable& Module::objects() const {
  if (!objects_) objects_.emplace(file_, debug_files_.own ? &*debug_files_.own : nullptr);
  return *objects_;
}

const UsdtSites& Module::usdt_sites() const {
  if (!usdt_sites_) usdt_sites_ = ReadUsdtSites(file_);
  return *usdt_sites_;
}

const DebugInfo& Module::debug_info() const {
  if (!debug_info_) debug_info_.emplace(file_, debug_files_);
  return *debug_info_;
}

bool Module::MayHaveDebugInfo() const {
  const ElfFile& file = debug_files_.own ? *debug_files_.own : file_;
  if (!may_have_debug_info_) {
    may_have_debug_info_ =
        file.FindSection(".debug_info") != nullptr || file.FindSection(".zdebug_info") != nullptr;
  }
  return *may_have_debug_info_;
}

const std::vector<FunctionSymbol>& Module::unnamed_functions() const {
  if (unnamed_functions_) return *unnamed_functions_;
  std::vector<FunctionSymbol>& functions = unnamed_functions_.emplace();
  const ElfSection* text = file_.FindSection(".text");
  if (!symbols().stripped() || text == nullptr) return functions;
  for (const AddressRange& range : unwind_table().ranges()) {
    // Code that starts with a frame in place is the cold part of some function.
    if (!text->range().Contains(range.start) || unwind_table().FrameIsSetUp(range.start) ||
        symbols().FunctionContaining(range.start) != nullptr) {
      continue;
    }
    functions.push_back(
        {.range = range,
         .names = {made_up_names_.emplace_back(absl::StrCat("sub_", absl::Hex(range.start)))},
         .sized = true});
  }
  return functions;
}

const FunctionSymbol* Module::AnyFunctionAt(uint64_t address) const {
  if (const FunctionSymbol* named = symbols().FunctionAt(address)) return named;
  const auto found = std::ranges::lower_bound(
      unnamed_functions(), address, {}, [](const auto& function) { return function.range.start; });
  return found != unnamed_functions().end() && found->range.start == address ? &*found : nullptr;
}

const UnwindTable& Module::unwind_table() const {
  if (!unwind_table_) unwind_table_.emplace(file_);
  return *unwind_table_;
}

std::vector<std::string> Module::Spellings() const {
  std::vector<std::string> spellings = file_.DynamicStrings(DT_SONAME);
  spellings.push_back(path_);
  spellings.emplace_back(FileName(path_));
  return spellings;
}

bool Module::IsProgram() const {
  return file_.DynamicStrings(DT_SONAME).empty() &&
         (!file_.Interpreter().empty() || file_.HasFixedAddresses());
}

bool Module::IsGo() const { return HasGoCode(file_); }

}  // namespace tracer
