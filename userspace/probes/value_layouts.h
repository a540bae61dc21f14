// Tells the programs where values lie, and gives meaning to what they then send.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "code/signature.h"
#include "probes/kernel_map.h"
#include "probes/records.h"

struct value_layout;

namespace tracer {

// Thread-safe. The first layout that a function or a site gets stays.
class ValueLayouts {
 public:
  explicit ValueLayouts(KernelMap<uint32_t, value_layout>& layouts) : layouts_(layouts) {}

  void DefineForCalls(FunctionId function, const Signature& signature);
  // By the index of a USDT probe's site.
  void DefineForEvents(uint32_t index, const Signature& signature);

 private:
  KernelMap<uint32_t, value_layout>& layouts_;
};

// One for each of the parameters, which must be those that the record's layout was made from.
std::vector<Value> ReadValues(absl::Span<const Parameter> parameters, const ValuesRecord& record);

}  // namespace tracer
