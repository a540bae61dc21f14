// From the addresses of clock samples to functions and source lines.
#pragma once

#include <cstdint>
#include <map>

#include "absl/types/span.h"
#include "binary/module.h"
#include "profile/profile.h"
#include "record/catalog.h"

namespace tracer {

// A sample_record, with the profile's id for its context.
struct SamplePlace {
  uint32_t place = 0;
  uint32_t owner = 0;
  uint64_t file_bytes = 0;
  uint64_t offset = 0;
  ContextId context = kRootContext;

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const SamplePlace&) const = default;
};
using SampleCounts = std::map<SamplePlace, uint64_t>;

// Fills in the profile's samples, and adds the functions that have no probes. It reads the modules,
// so arming must be over.
void NameSamples(const SampleCounts& counts, absl::Span<const Module* const> modules,
                 Catalog& catalog, Profile& profile);

}  // namespace tracer
