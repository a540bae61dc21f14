#pragma once

#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "probes/ring.h"

namespace tracer {

// Takes a CPU from a thread for a moment, when that asks for it: see bpf/floats.bpf.h.
class Preempter {
 public:
  // The ring must outlive it.
  static absl::StatusOr<std::unique_ptr<Preempter>> Start(Ring& requests);

  Preempter(Ring& requests, Pipe stop);
  Preempter(const Preempter&) = delete;
  Preempter& operator=(const Preempter&) = delete;
  ~Preempter();

 private:
  void Listen();

  Ring& requests_;
  Pipe stop_;
  std::jthread listener_;
};

}  // namespace tracer
