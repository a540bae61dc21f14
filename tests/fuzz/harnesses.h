// Each reads any bytes as the commands read a file of its kind, and does all they do with the
// result.
#pragma once

#include <array>
#include <string>

#include "absl/strings/string_view.h"

namespace tracer::test {

// They return whether the input was accepted.
bool FuzzElf(absl::string_view bytes);
bool FuzzReport(absl::string_view bytes);
bool FuzzSession(absl::string_view bytes);

// No mutation would survive the checksums of a trace. So the input is also taken as a protobuf
// message whose fields are the unpacked chunks, each numbered by its kind.
bool FuzzTrace(absl::string_view bytes);
std::string UnpackChunks(const std::string& trace_path);

// These take what a target's memory may hold: a program whose last bytes also serve as a stack, and
// the objects of a Python function. They return whether a caller or a line was found.
bool FuzzUnwinder(absl::string_view bytes);
bool FuzzPython(absl::string_view bytes);

struct Harness {
  absl::string_view name;
  bool (*run)(absl::string_view bytes);
};

constexpr auto kHarnesses = std::to_array<Harness>({{"elf", FuzzElf},
                                                    {"report", FuzzReport},
                                                    {"session", FuzzSession},
                                                    {"trace", FuzzTrace},
                                                    {"unwinder", FuzzUnwinder},
                                                    {"python", FuzzPython}});

}  // namespace tracer::test
