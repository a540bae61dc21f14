// Plain memory in the place of what the BPF programs share with us.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "bpf/shared.h"
#include "probes/accounts.h"
#include "probes/kernel_map.h"

namespace tracer::test {

struct PlainKernel {
  std::unique_ptr<trace_control> control = std::make_unique<trace_control>();
  std::vector<function_account> raw_accounts{ACCOUNT_COUNT};
  Accounts accounts{absl::MakeSpan(raw_accounts), *control};
};

template <typename Key, typename Value>
class PlainMap : public KernelMap<Key, Value> {
 public:
  std::optional<Value> Find(const Key& key) const override {
    return entries_.contains(key) ? std::optional(entries_.at(key)) : std::nullopt;
  }
  bool empty() const override { return entries_.empty(); }
  std::vector<std::pair<Key, Value>> Entries() const override {
    return {entries_.begin(), entries_.end()};
  }
  bool Add(const Key& key, const Value& value) override {
    entries_.emplace(key, value);
    return true;
  }
  void Assign(const Key& key, const Value& value) override { entries_[key] = value; }
  void Erase(const Key& key) override { entries_.erase(key); }

 private:
  std::map<Key, Value> entries_;
};

}  // namespace tracer::test
