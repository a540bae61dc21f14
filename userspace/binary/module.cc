#include "binary/module.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/status.h"

namespace tracer {

absl::StatusOr<std::unique_ptr<Module>> Module::Open(const std::string& access_path,
                                                     std::string path) {
  ASSIGN_OR_RETURN(ElfFile file, ElfFile::Open(access_path, path));
  return std::make_unique<Module>(std::move(path), std::move(file));
}

Module::Module(std::string path, ElfFile file)
    : path_(std::move(path)), file_(std::move(file)), symbols_(file_) {}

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

bool Module::InSystemFolder() const {
  constexpr std::array kFolders = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"};
  return std::ranges::any_of(
      kFolders, [this](const char* folder) { return absl::StartsWith(path_, folder); });
}

bool Module::IsGo() const {
  return file_.FindSection(".go.buildinfo") != nullptr ||
         file_.FindSection(".gopclntab") != nullptr;
}

}  // namespace tracer
