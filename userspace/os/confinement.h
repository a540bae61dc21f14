#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tracer {

// For a program that a stranger's file may take over: it can only read files and print, briefly.
class Confinement {
 public:
  static absl::StatusOr<Confinement> Prepare();

  // Between fork and exec. It allocates nothing, since we may be past the new limit on memory.
  bool Enter();

 private:
  std::string filter_;  // Of struct sock_filter.
};

}  // namespace tracer
