// Memory that the BPF programs change while we read it.
#pragma once

#include <type_traits>

namespace tracer {

template <typename Value>
Value ReadLive(const Value& value) {
  return __atomic_load_n(&value, __ATOMIC_ACQUIRE);
}

template <typename Value>
void WriteLive(Value& place, std::type_identity_t<Value> value) {
  __atomic_store_n(&place, value, __ATOMIC_SEQ_CST);
}

}  // namespace tracer
