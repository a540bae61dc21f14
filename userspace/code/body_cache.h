#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "code/function_body.h"

namespace tracer {

// Planning reads many functions several times, and decoding is most of its work. This keeps as many
// of one module's as fit in some 40 MB.
class BodyCache {
 public:
  using Body = std::shared_ptr<const absl::StatusOr<FunctionBody>>;

  explicit BodyCache(const Module& module) : module_(module) {}

  // As FunctionBody::Decode.
  Body At(uint64_t start) {
    if (const auto known = bodies_.find(start); known != bodies_.end()) return known->second;
    Body body = std::make_shared<Body::element_type>(FunctionBody::Decode(module_, start));
    if (body->ok()) instructions_ += (*body)->instructions().size();
    if (!IsFull()) bodies_[start] = body;
    return body;
  }

  bool IsFull() const { return instructions_ > kMostInstructions; }

  void Clear() {
    bodies_ = {};
    instructions_ = 0;
  }

 private:
  static constexpr size_t kMostInstructions = 500'000;

  const Module& module_;
  absl::flat_hash_map<uint64_t, Body> bodies_;
  size_t instructions_ = 0;
};

}  // namespace tracer
