#include "probes/site_table.h"

#include "probes/site_encoding.h"

namespace tracer {

absl::StatusOr<SiteList> SiteTable::Define(absl::Span<const EncodedSite> sites) {
  const auto bytes_of = [](const probe_site& site) {
    return absl::string_view(reinterpret_cast<const char*>(&site), sizeof(site));
  };
  constexpr size_t kLongestInstructionBytes = 15;
  SiteList list;
  for (auto [place, site] : sites) {
    const ElfFile& file = place.module->file();
    const auto code = file.BytesAt(place.address).subspan(0, kLongestInstructionBytes);
    const Instruction probed = Decode(code, place.address).value_or(Instruction());
    site.page_offset = place.address % PAGE_BYTES;
    site.length = probed.length;
    if (probed.flow != Flow::kNext) site.flags |= SITE_BRANCHES;
    auto known = indexes_.find(bytes_of(site));
    if (known == indexes_.end()) {
      const uint32_t index = indexes_.size();
      if (index == sites_.size())
        return absl::ResourceExhaustedError("the table of probes is full");
      sites_[index] = site;
      known = indexes_.emplace(bytes_of(sites_[index]), index).first;
    }
    const UsdtSites& usdt = place.module->usdt_sites();
    list.push_back({.place = place,
                    .file_offset = file.CodeOffset(place.address).value_or(0),
                    .index = known->second,
                    .code = {code.begin(), code.end()},
                    .semaphore_offset = usdt.contains(place.address)
                                            ? usdt.at(place.address).semaphore_offset
                                            : 0});
  }
  return list;
}

bool SiteTable::IsGate(const DefinedSite& site) const {
  return sites_[site.index].kind >= SITE_LOADER;
}

bool SiteTable::IsLoaderGate(const DefinedSite& site) const {
  return sites_[site.index].kind == SITE_LOADER;
}

bool SiteTable::HasUretprobe(const DefinedSite& site) const {
  const probe_site& meaning = sites_[site.index];
  return meaning.kind == SITE_IN_FUNCTION && (meaning.call.roles & ROLE_HAS_URETPROBE) != 0;
}

}  // namespace tracer
