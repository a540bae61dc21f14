#include "base/files.h"
#include "binary/bytes.h"
#include "tests/fuzz/harnesses.h"
#include "unwind/python_objects.h"
#include "unwind/unwinder.h"

namespace tracer::test {

bool FuzzUnwinder(absl::string_view bytes) {
  constexpr uint64_t kStackAddress = 0x7000'0000;
  constexpr size_t kStackBytes = 2048;
  constexpr uint64_t kMostStarts = 500;
  absl::StatusOr<ElfFile> file = ElfFile::Open(MakeMemoryFile(bytes).value(), "");
  if (!file.ok()) return false;
  const AddressRange code = file->SpanOfCode();
  FrameRules rules(*std::move(file));
  // Random words would hardly ever lead anywhere, so most become addresses of code or of the stack.
  std::vector<uint64_t> words;
  const absl::string_view tail = bytes.substr(bytes.size() - std::min(bytes.size(), kStackBytes));
  for (size_t at = 0; const auto word = ValueAt<uint64_t>(tail, at); at += sizeof(uint64_t)) {
    const std::array<uint64_t, 3> forms = {code.start + *word % (code.size() | 1),
                                           kStackAddress + *word % kStackBytes, *word};
    words.push_back(forms[*word % forms.size()]);
  }
  StackCopy stack{
      .start = kStackAddress,
      .bytes = {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)}};
  stack.registers.fill(kStackAddress);
  bool found_caller = false;
  for (uint64_t start = 0; start < kMostStarts; ++start) {
    stack.registers[kDwarfInstructionPointer] = code.start + code.size() / kMostStarts * start;
    const NativeStack found = Unwind(stack, [&](uint64_t address) { return rules.At(address); });
    if (found.frames.empty() || found.frames.size() > kMostStackDepth) std::abort();
    found_caller |= found.frames.size() > 1;
  }
  return found_caller;
}

bool FuzzPython(absl::string_view bytes) {
  const absl::string_view text = bytes.substr(0, bytes.size() / 2);
  ReadPythonText(text, {48, 72});
  const bool has_name = ReadPythonText(text, {40, 56}).has_value();
  const absl::string_view lines = ReadPythonBytes(bytes.substr(text.size()));
  bool has_line = false;
  for (const uint32_t offset : {0U, 2U, 100U, UINT32_MAX})
    has_line |= PythonLineAt(lines, 1, offset) > 0;
  return has_name && has_line;
}

}  // namespace tracer::test
