// The offsets are those of Include/internal/pycore_*.h in CPython's releases. From 3.13 on,
// _PyRuntime begins with a _Py_DebugOffsets, and only the places within that are given here.
#include "unwind/python_layout.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "binary/bytes.h"

namespace tracer {
namespace {

constexpr python_layout kPython311 = {.interpreters = 40,
                                      .interpreter_next = 0,
                                      .interpreter_threads = 16,
                                      .thread_next = 8,
                                      .thread_id = 152,
                                      .thread_frame = 56,
                                      .c_frame_current = 8,
                                      .c_frame_previous = 16,
                                      .frame_previous = 48,
                                      .frame_code = 32,
                                      .frame_instruction = 56,
                                      .frame_mark = 68,  // is_entry. In later versions, owner.
                                      .code_name = 128,
                                      .code_file = 112,
                                      .code_first_line = 72,
                                      .code_lines = 136,
                                      .code_instructions = 184,
                                      .ascii_header_bytes = 48,
                                      .text_header_bytes = 72,
                                      .has_c_frames = 1,
                                      .marks_entry_frames = 1};

constexpr python_layout kPython312 = {.interpreters = 40,
                                      .interpreter_next = 0,
                                      .interpreter_threads = 72,
                                      .thread_next = 8,
                                      .thread_id = 136,
                                      .thread_frame = 56,
                                      .c_frame_current = 0,
                                      .frame_previous = 8,
                                      .frame_code = 0,
                                      .frame_instruction = 56,
                                      .frame_mark = 70,
                                      .code_name = 128,
                                      .code_file = 112,
                                      .code_first_line = 68,
                                      .code_lines = 136,
                                      .code_instructions = 192,
                                      .ascii_header_bytes = 40,
                                      .text_header_bytes = 56,
                                      .has_c_frames = 1};

struct PublishedOffset {
  __u16 python_layout::*member;
  uint16_t in_313;
  uint16_t in_314;
};

constexpr auto kPublishedOffsets =
    std::to_array<PublishedOffset>({{&python_layout::interpreter_next, 64, 64},
                                    {&python_layout::interpreter_threads, 72, 72},
                                    {&python_layout::thread_next, 168, 192},
                                    {&python_layout::thread_id, 192, 216},
                                    {&python_layout::thread_frame, 184, 208},
                                    {&python_layout::frame_previous, 232, 256},
                                    {&python_layout::frame_code, 240, 264},
                                    {&python_layout::frame_instruction, 248, 272},
                                    {&python_layout::frame_mark, 264, 288},
                                    {&python_layout::code_name, 296, 336},
                                    {&python_layout::code_file, 280, 320},
                                    {&python_layout::code_first_line, 312, 352},
                                    {&python_layout::code_lines, 304, 344},
                                    {&python_layout::code_instructions, 344, 384}});
constexpr uint64_t kPublishedFreeThreaded = 16;
constexpr uint64_t kPublishedInterpreters = 40;

absl::string_view ExportedBytes(const Module& module, absl::string_view name) {
  const std::optional<uint64_t> address = module.symbols().FindExportedObject(name);
  if (!address) return "";
  const absl::Span<const uint8_t> bytes = module.file().BytesAt(*address);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::optional<python_layout> ReadPublishedLayout(absl::string_view runtime,
                                                 uint16_t PublishedOffset::*place) {
  const auto word = [runtime](uint64_t at) { return ValueAt<uint64_t>(runtime, at).value_or(0); };
  // Its objects have other headers, and each thread its own copy of the code.
  if (!absl::StartsWith(runtime, "xdebugpy") || word(kPublishedFreeThreaded) != 0)
    return std::nullopt;
  python_layout layout{.interpreters = word(kPublishedInterpreters),
                       .ascii_header_bytes = kPython312.ascii_header_bytes,
                       .text_header_bytes = kPython312.text_header_bytes};
  for (const PublishedOffset& offset : kPublishedOffsets)
    layout.*offset.member = static_cast<uint16_t>(word(offset.*place));
  return layout;
}

std::optional<python_layout> LayoutOfVersion(const Module& module) {
  // PY_VERSION_HEX, which is exported from 3.11 on.
  switch (ValueAt<uint64_t>(ExportedBytes(module, "Py_Version"), 0).value_or(0) >> 16) {
    case 0x030b:
      return kPython311;
    case 0x030c:
      return kPython312;
    case 0x030d:
      return ReadPublishedLayout(ExportedBytes(module, "_PyRuntime"), &PublishedOffset::in_313);
    case 0x030e:
      return ReadPublishedLayout(ExportedBytes(module, "_PyRuntime"), &PublishedOffset::in_314);
    default:
      return std::nullopt;
  }
}

}  // namespace

absl::StatusOr<std::optional<python_layout>> FindPythonLayout(const Module& module) {
  // A program that links to libpython has this symbol too, but only as an import.
  if (!module.file().Exports("PyEval_EvalCode")) return std::nullopt;
  std::optional<python_layout> layout = LayoutOfVersion(module);
  const std::optional<uint64_t> runtime = module.symbols().FindExportedObject("_PyRuntime");
  if (!layout || !runtime) {
    return absl::UnimplementedError(absl::StrCat(FileName(module.path()),
                                                 " shows only native frames. Python functions need "
                                                 "CPython 3.11 to 3.14, built with the GIL."));
  }
  layout->interpreters += *runtime;
  return layout;
}

}  // namespace tracer
