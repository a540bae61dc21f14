#include "target/stub_mappings.h"

#include <algorithm>

#include "target/process_memory.h"
#include "x86/opcodes.h"

namespace tracer {

std::vector<uint64_t> StubFilesIn(absl::Span<const Mapping> mappings) {
  std::vector<uint64_t> inodes;
  for (const Mapping& mapping : mappings) {
    if (mapping.HasStubs() && std::ranges::count(inodes, mapping.inode) == 0)
      inodes.push_back(mapping.inode);
  }
  return inodes;
}

std::optional<AddressRange> FindRoomBelow(std::vector<AddressRange> taken, uint64_t below,
                                          uint64_t lowest, uint64_t bytes) {
  std::ranges::sort(taken, std::greater());
  uint64_t end = below;
  for (const AddressRange& range : taken) {
    if (range.end + bytes <= end) break;
    end = std::min(end, range.start);
  }
  if (end < lowest + bytes) return std::nullopt;
  return AddressRange{end - bytes, end};
}

std::vector<std::pair<const Module*, AddressRange>> FindPatchedCode(pid_t thread,
                                                                    const ModuleBiases& modules) {
  std::vector<std::pair<const Module*, AddressRange>> patched;
  if (StubFilesIn(MappingsOrNone(thread)).empty()) return patched;
  const ProcessMemory memory(thread, O_RDONLY);
  for (const auto& [module, bias] : modules) {
    for (const ElfFile::LoadedPages& pages : module->file().Pages()) {
      if (!pages.is_code) continue;
      const uint64_t start = pages.content.start;
      const absl::Span<const uint8_t> in_file = module->file().BytesAt(start);
      const std::string in_memory = memory.Read(start + bias, in_file.size());
      for (size_t i = 0; i < in_memory.size(); ++i) {
        if (in_memory[i] == static_cast<char>(in_file[i]) || in_memory[i] == kBreakpointOpcode)
          continue;
        if (patched.empty() || patched.back().first != module ||
            patched.back().second.end != start + i)
          patched.push_back({module, {start + i, start + i}});
        ++patched.back().second.end;
      }
    }
  }
  std::ranges::sort(patched);
  return patched;
}

}  // namespace tracer
