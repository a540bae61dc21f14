#include "target/mappings.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "target/proc.h"

namespace tracer {

bool Mapping::HasStubs() const {
  absl::string_view rest = path;
  return absl::ConsumePrefix(&rest, "/memfd:") && absl::ConsumePrefix(&rest, kStubFileName) &&
         rest == " (deleted)";
}

absl::StatusOr<std::vector<Mapping>> MappingsOf(pid_t thread) {
  ASSIGN_OR_RETURN(const std::string maps, ReadFile(ProcPath(thread, "maps")));
  std::vector<Mapping> mappings;
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    // "start-end permissions offset device inode   path"
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
    if (fields.size() < 6 || fields[1].size() < 4) continue;
    const std::pair<absl::string_view, absl::string_view> ends = absl::StrSplit(fields[0], '-');
    Mapping mapping{.is_executable = fields[1][2] == 'x',
                    .is_writable = fields[1][1] == 'w',
                    .takes_probes = fields[1][1] != 'w' && fields[1][3] == 'p',
                    .device = std::string(fields[3]),
                    .path = std::string(absl::StripLeadingAsciiWhitespace(fields[5]))};
    if (absl::SimpleHexAtoi(ends.first, &mapping.range.start) &&
        absl::SimpleHexAtoi(ends.second, &mapping.range.end) &&
        absl::SimpleHexAtoi(fields[2], &mapping.file_offset) &&
        absl::SimpleAtoi(fields[4], &mapping.inode)) {
      mappings.push_back(std::move(mapping));
    }
  }
  return mappings;
}

std::string PathOfMapping(pid_t thread, const Mapping& mapping) {
  return ProcPath(thread, absl::StrCat("map_files/", absl::Hex(mapping.range.start), "-",
                                       absl::Hex(mapping.range.end)));
}

std::vector<const Mapping*> FilesThatMayContainCode(absl::Span<const Mapping> all) {
  std::vector<const Mapping*> files;
  absl::flat_hash_map<std::pair<absl::string_view, uint64_t>, size_t> indexes;
  for (size_t i = 0; i < all.size(); ++i) {
    const Mapping& mapping = all[i];
    // A file's headers come just before its code.
    const bool precedes_code = mapping.file_offset == 0 && i + 1 < all.size() &&
                               all[i + 1].is_executable &&
                               all[i + 1].range.start == mapping.range.end;
    if (!mapping.path.starts_with('/') || mapping.HasStubs() ||
        !(mapping.is_executable || precedes_code))
      continue;
    const auto [index, is_new] = indexes.try_emplace({mapping.device, mapping.inode}, files.size());
    if (is_new) files.push_back(&mapping);
    if (mapping.is_executable && !files[index->second]->is_executable)
      files[index->second] = &mapping;
  }
  return files;
}

std::optional<Placement> PlacementOf(const ElfFile& file, const Mapping& known,
                                     absl::Span<const Mapping> all) {
  const std::vector<ElfFile::LoadedPages> segments = file.Pages();
  const auto segment = std::ranges::find_if(segments, [&](const ElfFile::LoadedPages& pages) {
    return pages.is_code == known.is_executable &&
           known.file_offset - pages.file_offset < pages.range.size();
  });
  if (segment == segments.end()) return std::nullopt;
  Placement placement{known.range.start - (known.file_offset - segment->file_offset) -
                      segment->range.start};
  for (const ElfFile::LoadedPages& pages : segments) {
    if (!pages.is_code) continue;
    const AddressRange code = pages.range.MovedBy(placement.bias);
    // A hole proves nothing: the process may be in the middle of an exec or an exit.
    for (const Mapping& mapping : all) {
      if (mapping.is_executable && mapping.range.Overlaps(code) &&
          !(mapping.HasSameFile(known) && mapping.takes_probes)) {
        placement.replaced.push_back(mapping.range.SharedWith(code).MovedBy(-placement.bias));
      }
    }
  }
  return placement;
}

}  // namespace tracer
