// The stacks that samples found.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/ids.h"

namespace tracer {

struct StackFrame {
  FunctionId function = 0;  // kNoFunction for code with no name, which only the innermost may be.
  uint32_t place = 0;       // Tells its instructions apart, if some may be of inlined functions.

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const StackFrame&) const = default;
};

using StackId = uint32_t;
constexpr StackId kEmptyStack = UINT32_MAX;

// Each stack once, as its innermost frame and the stack of that one's callers.
class StackTable {
 public:
  struct Entry {
    StackId callers = kEmptyStack;  // A lower id.
    StackFrame frame;
  };

  StackId Add(StackId callers, StackFrame frame);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::tuple<StackId, FunctionId, uint32_t>, StackId> ids_;
};

// Puts stacks of one table into another. All arguments must outlive it.
class StackCopier {
 public:
  // `functions` says what each id becomes, unless it is null.
  StackCopier(const StackTable& from, StackTable& to,
              const std::vector<FunctionId>* functions = nullptr)
      : from_(from), to_(to), functions_(functions) {}

  StackId Copy(StackId stack);

 private:
  const StackTable& from_;
  StackTable& to_;
  const std::vector<FunctionId>* const functions_;
  absl::flat_hash_map<StackId, StackId> copies_;
};

struct StackInContext {
  ContextId context = kRootContext;  // Of the innermost call that probes saw.
  StackId stack = 0;
  bool is_whole = false;  // Otherwise its outer frames are missing.

  // NOLINTNEXTLINE(modernize-use-nullptr): as above.
  auto operator<=>(const StackInContext&) const = default;
};

struct SampledStacks {
  StackTable table;
  std::map<StackInContext, uint64_t> counts;

  // How the ids and counts of another profile become ours. Each may be left out.
  struct Translation {
    const std::vector<FunctionId>* functions = nullptr;
    const std::vector<ContextId>* contexts = nullptr;
    std::function<uint64_t(uint64_t)> count;
  };
  void Merge(const SampledStacks& other, const Translation& translation);

  uint64_t CountAll() const;
  uint64_t CountWhole() const;
};

}  // namespace tracer
