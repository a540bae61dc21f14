#include "target/module_biases.h"

#include <fcntl.h>

#include <set>

#include "target/mappings.h"
#include "target/proc.h"

namespace tracer {

ModuleBiases FindBiases(pid_t pid, absl::Span<const Module* const> modules) {
  ModuleBiases biases;
  if (modules.empty()) return biases;
  const auto mappings = MappingsOrNone(FindLiveThread(pid).value_or(pid));
  for (const Mapping& mapping : mappings) {
    for (const Module* module : modules) {
      if (!module->file().stamp().MayHaveInode(mapping.inode) ||
          (biases.contains(module) && !mapping.is_executable)) {
        continue;
      }
      if (const auto placement = PlacementOf(module->file(), mapping, mappings))
        biases[module] = placement->bias;
    }
  }
  return biases;
}

std::vector<uint64_t> BiasesOfCode(const Module& module, absl::Span<const Mapping> mappings) {
  std::vector<uint64_t> biases;
  for (const Mapping& mapping : mappings) {
    if (mapping.file_offset != 0 || !module.file().stamp().MayHaveInode(mapping.inode)) continue;
    const std::optional<Placement> placement = PlacementOf(module.file(), mapping, mappings);
    if (!placement) continue;
    // Otherwise the program has only mapped the file to read it.
    const AddressRange code = module.file().SpanOfCode().MovedBy(placement->bias);
    if (std::ranges::any_of(mappings, [&](const Mapping& other) {
          return other.is_executable && other.range.Contains(code.start);
        }))
      biases.push_back(placement->bias);
  }
  return biases;
}

std::vector<AddressRange> CodeRangesOf(const ModuleBiases& biases) {
  std::set<AddressRange> ranges;
  for (const auto& [module, bias] : biases) {
    for (const auto& [range, file_offset, is_code, content] : module->file().Pages()) {
      if (is_code) ranges.insert(range.MovedBy(bias));
    }
  }
  return {ranges.begin(), ranges.end()};
}

std::vector<LoadedCode> LoadedCodeOf(const ModuleBiases& biases) {
  std::vector<LoadedCode> code;
  for (const auto& [module, bias] : biases) {
    for (const auto& [range, file_offset, is_code, content] : module->file().Pages()) {
      if (!is_code) continue;
      code.push_back({range.MovedBy(bias), UniqueFd(fcntl(module->file().fd(), F_DUPFD_CLOEXEC, 0)),
                      file_offset});
    }
  }
  return code;
}

std::vector<std::pair<const Module*, AddressRange>> CodeWithin(const ModuleBiases& biases,
                                                               const AddressRange& range) {
  std::vector<std::pair<const Module*, AddressRange>> parts;
  for (const auto& [module, bias] : biases) {
    for (const auto& [code, file_offset, is_code, content] : module->file().Pages()) {
      if (is_code && range.Overlaps(code.MovedBy(bias)))
        parts.emplace_back(module, range.SharedWith(code.MovedBy(bias)).MovedBy(-bias));
    }
  }
  return parts;
}

}  // namespace tracer
