#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/module.h"
#include "code/function_body.h"

namespace tracer {

// Equal for two builds of a function that differ only in addresses, registers, stack slots and
// padding. Another constant, branch or callee changes it.
uint64_t Fingerprint(const Module& module, const FunctionBody& body);

// All that is needed of an earlier build to tell which functions have changed since.
struct BuildFingerprints {
  std::vector<std::string> module_names;
  bool is_program = false;
  std::map<std::string, std::vector<uint64_t>> functions;  // By the plainest spelling.
};

BuildFingerprints FingerprintAll(const Module& module);

}  // namespace tracer
