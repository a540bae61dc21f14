// The two kinds of BPF map that we read and write.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "absl/types/span.h"
#include "base/status.h"
#include "probes/kernel_map.h"

namespace tracer {

template <typename Key, typename Value>
class BpfHashMap : public KernelMap<Key, Value> {
 public:
  explicit BpfHashMap(const bpf_map* map) : fd_(bpf_map__fd(map)) {}

  std::optional<Value> Find(const Key& key) const override {
    Value value{};
    return bpf_map_lookup_elem(fd_, &key, &value) == 0 ? std::optional(value) : std::nullopt;
  }

  bool empty() const override {
    Key first{};
    return bpf_map_get_next_key(fd_, nullptr, &first) != 0;
  }

  std::vector<std::pair<Key, Value>> Entries() const override {
    std::vector<std::pair<Key, Value>> entries;
    Key key{};
    for (const Key* previous = nullptr; bpf_map_get_next_key(fd_, previous, &key) == 0;
         previous = &key) {
      if (const std::optional<Value> value = Find(key)) entries.emplace_back(key, *value);
    }
    return entries;
  }

  bool Add(const Key& key, const Value& value) override {
    return bpf_map_update_elem(fd_, &key, &value, BPF_NOEXIST) == 0 || errno == EEXIST;
  }

  void Assign(const Key& key, const Value& value) override {
    bpf_map_update_elem(fd_, &key, &value, BPF_ANY);
  }

  void Erase(const Key& key) override { bpf_map_delete_elem(fd_, &key); }

 private:
  const int fd_;
};

template <typename Value>
class MappedArray {
 public:
  MappedArray() = default;
  MappedArray(const MappedArray&) = delete;
  MappedArray& operator=(const MappedArray&) = delete;
  ~MappedArray() {
    if (!values_.empty()) munmap(values_.data(), values_.size() * sizeof(Value));
  }

  absl::Status Map(const bpf_map* map) {
    static_assert(sizeof(Value) % 8 == 0, "the kernel rounds up the size of an element");
    const size_t count = bpf_map__max_entries(map);
    void* memory = mmap(nullptr, count * sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(map), 0);
    if (memory == MAP_FAILED) return ErrnoError("cannot map ", bpf_map__name(map));
    values_ = absl::MakeSpan(static_cast<Value*>(memory), count);
    return absl::OkStatus();
  }

  absl::Span<Value> values() const { return values_; }

 private:
  absl::Span<Value> values_;
};

}  // namespace tracer
