#pragma once

#include <optional>
#include <utility>
#include <vector>

namespace tracer {

// A hash map that the BPF programs share with us. Thread-safe.
template <typename Key, typename Value>
class KernelMap {
 public:
  virtual ~KernelMap() = default;

  virtual std::optional<Value> Find(const Key& key) const = 0;
  virtual bool empty() const = 0;
  // An entry that changes meanwhile may be missed or seen twice.
  virtual std::vector<std::pair<Key, Value>> Entries() const = 0;

  // Leaves an entry that is there already. Sets errno if there is no room.
  virtual bool Add(const Key& key, const Value& value) = 0;
  virtual void Assign(const Key& key, const Value& value) = 0;
  virtual void Erase(const Key& key) = 0;
};

}  // namespace tracer
