// Where control may arrive in a module's code from afar. No patch may hide such a place.
#pragma once

#include <cstdint>
#include <vector>

#include "binary/module.h"

namespace tracer {

// It goes by patterns of bytes, which is far quicker than decoding, and needs no symbols. That may
// give too many, which only costs a patch.
class Entrances {
 public:
  explicit Entrances(const Module& module);

  // By a jump or call with a 32-bit distance, by a jump table, or as IsPointedAt says.
  bool Contains(uint64_t address) const { return Has(reached_, address) || IsPointedAt(address); }
  // Some data or instruction has its address, as a computed goto needs.
  bool IsPointedAt(uint64_t address) const { return Has(pointed_at_, address); }
  // Very many bytes look like such a jump, so this only tells where to look closer.
  bool MayBeTargetOfShortJump(uint64_t address) const { return Has(near_targets_, address); }

 private:
  bool Has(const std::vector<bool>& set, uint64_t address) const {
    return code_.Contains(address) && set[address - code_.start];
  }
  bool Add(std::vector<bool>& set, uint64_t address) const;
  void ScanCode(uint64_t start, absl::string_view bytes, std::vector<uint64_t>& tables);
  void ScanShortJumps(uint64_t start, absl::string_view bytes);
  void ScanData(uint64_t start, absl::string_view bytes);
  void ReadTables(const ElfFile& file, std::vector<uint64_t> tables);

  AddressRange code_;
  std::vector<bool> reached_;
  std::vector<bool> pointed_at_;
  std::vector<bool> near_targets_;
};

}  // namespace tracer
