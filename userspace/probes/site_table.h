#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "probes/mechanism.h"

struct probe_site;

namespace tracer {

struct EncodedSite;

// What each probe means to the programs. Entries never change, so any thread may read those that it
// was given. One thread at a time defines them.
class SiteTable {
 public:
  explicit SiteTable(absl::Span<probe_site> sites) : sites_(sites) {}

  absl::StatusOr<SiteList> Define(absl::Span<const EncodedSite> sites);

  bool IsGate(const DefinedSite& site) const;
  bool IsLoaderGate(const DefinedSite& site) const;
  bool HasUretprobe(const DefinedSite& site) const;

 private:
  const absl::Span<probe_site> sites_;
  // By their bytes, so that planning a module anew uses up no more of the table.
  absl::flat_hash_map<absl::string_view, uint32_t> indexes_;
};

}  // namespace tracer
