#include "code/jump_tables.h"

#include <algorithm>

#include "binary/bytes.h"

namespace tracer {
namespace {

class TableReader {
 public:
  TableReader(const Module& module, const FunctionBody& body, const Instruction& jump)
      : module_(module), body_(body), jump_(jump) {
    const Instruction* first = &jump;
    while (first != body.instructions().data() && first[-1].flow == Flow::kNext) --first;
    lead_in_ = absl::MakeConstSpan(first, &jump);
    // `cmp index, last; ja default` says how many entries there are.
    constexpr uint8_t kAbove = 7;
    if (first - body.instructions().data() >= 2 && first[-1].condition == kAbove &&
        first[-2].writes == 0 && !first[-2].writes_memory && first[-2].immediate > 0) {
      entries_ = first[-2].immediate.value_or(0) + 1;
    }
  }

  bool IsTable() const {
    if (jump_.untracked_jump) return true;
    if (jump_.memory) return UsesAbsoluteTable(jump_);
    constexpr ptrdiff_t kLookBack = 8;
    const Instruction* source = LatestWrite(jump_.first);
    if (source == nullptr || &jump_ - source > kLookBack) return false;
    // Position-independent code adds an entry to the table's address. No function pointer is a sum.
    return (source->operation == Operation::kAdd && source->second != Register::kNone) ||
           UsesAbsoluteTable(*source);
  }

  std::set<uint64_t> Targets() {
    const Instruction* source = jump_.memory ? &jump_ : LatestWrite(jump_.first);
    if (source == nullptr) return {};
    if (source->memory && source->memory->base == Register::kNone) {
      Read<uint64_t>(source->memory->displacement, 0);
    } else if (source->memory && source->memory->scale == sizeof(uint64_t)) {
      for (const uint64_t table : AddressesIn(source->memory->base)) Read<uint64_t>(table, 0);
    } else if (source->operation == Operation::kAdd) {
      for (const Register summand : {source->second, source->first}) {
        if (!targets_.empty()) break;
        for (const uint64_t table : AddressesIn(summand)) Read<int32_t>(table, table);
      }
    }
    return std::move(targets_);
  }

 private:
  // The bytes from `table` to the end of its segment.
  absl::string_view TableAt(uint64_t table) const {
    const absl::Span<const uint8_t> bytes = module_.file().BytesAt(table);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  // Position-dependent code indexes a table of addresses within the function.
  bool UsesAbsoluteTable(const Instruction& load) const {
    if (!load.memory || load.memory->base != Register::kNone) return false;
    const auto entry = ValueAt<uint64_t>(TableAt(load.memory->displacement), 0);
    return entry && *entry != body_.range().start && body_.Contains(*entry);
  }

  const Instruction* LatestWrite(Register reg, bool of_address = false) const {
    for (size_t i = lead_in_.size(); i-- > 0;) {
      if (lead_in_[i].Writes(reg) && (!of_address || lead_in_[i].operation != Operation::kAdd))
        return &lead_in_[i];
    }
    return nullptr;
  }

  // A table's address may have been loaded long before, outside a loop.
  std::set<uint64_t> AddressesIn(Register reg) const {
    const Instruction* near = LatestWrite(reg, true);
    std::set<uint64_t> addresses;
    for (const Instruction& load : near != nullptr ? absl::MakeConstSpan(near, 1)
                                                   : absl::MakeConstSpan(body_.instructions())) {
      const std::optional<uint64_t> address = load.FixedAddress();
      if (load.operation == Operation::kLoadAddress && load.first == reg && address)
        addresses.insert(*address);
    }
    return addresses;
  }

  // Whatever else the function refers to is no part of this table.
  uint64_t BytesUntilOtherData(uint64_t table) const {
    uint64_t bytes = UINT64_MAX;
    for (const Instruction& other : body_.instructions()) {
      if (!other.memory) continue;
      const uint64_t address = other.FixedAddress().value_or(other.memory->displacement);
      if (address > table) bytes = std::min(bytes, address - table);
    }
    return bytes;
  }

  template <typename Entry>
  void Read(uint64_t table, uint64_t origin) {
    const absl::string_view bytes = TableAt(table).substr(
        0, entries_ > 0 ? entries_ * sizeof(Entry) : BytesUntilOtherData(table));
    for (size_t at = 0; const std::optional<Entry> entry = ValueAt<Entry>(bytes, at);
         at += sizeof(Entry)) {
      const uint64_t target = origin + *entry;
      if (target != body_.range().start && body_.At(target) != nullptr) {
        targets_.insert(target);
      } else if (entries_ == 0 && target != body_.range().end) {  // That is an impossible case.
        break;
      }
    }
  }

  const Module& module_;
  const FunctionBody& body_;
  const Instruction& jump_;
  absl::Span<const Instruction> lead_in_;
  uint64_t entries_ = 0;  // 0 if not known.
  std::set<uint64_t> targets_;
};

}  // namespace

bool IsJumpTable(const Module& module, const FunctionBody& body, const Instruction& jump) {
  return TableReader(module, body, jump).IsTable();
}

std::set<uint64_t> TargetsOfJumpTable(const Module& module, const FunctionBody& body,
                                      const Instruction& jump) {
  return TableReader(module, body, jump).Targets();
}

}  // namespace tracer
