// How much a stranger's file may ask of tracer. docs/security.md lists these beside real use.
#pragma once

#include <cstddef>

namespace tracer {

constexpr size_t kMebibyte = 1 << 20;

// What is compressed unpacks to at most this many times the size of its chunk or its ELF file.
constexpr size_t kMostExpansion = 100;
constexpr size_t kMostUnpackedBytes = 1024 * kMebibyte;

constexpr size_t kMostDemangledBytes = 64 << 10;
constexpr size_t kMostContextDepth = 4096;
constexpr size_t kMostStackDepth = 1024;
constexpr size_t kMostInlinedDepth = 32;  // At one place of a function.

// The system's loader, as it lists a file's libraries.
constexpr unsigned kMostLoaderSeconds = 10;
constexpr size_t kMostLoaderMappedBytes = 4096 * kMebibyte;
constexpr size_t kMostLoaderOutputBytes = kMebibyte;

// JSON, source files, and a JIT's list of symbols.
constexpr size_t kMostTextBytes = 256 * kMebibyte;
constexpr size_t kMostJsonDepth = 32;
constexpr size_t kMostJsonMembers = 1000;  // Each is found by a search through all of its object.
constexpr size_t kMostJsonValues = 16'000'000;

constexpr size_t kMostSessionBytes = 256 << 10;
constexpr size_t kMostSessionDepth = 8;
constexpr size_t kMostSessionDots = 10'000;  // toml++ recurses once for each part of a dotted key.
constexpr size_t kMostSessionSteps = 10'000;
constexpr size_t kMostFilledBytes = 128 << 10;  // As much as the kernel takes in one argument.
constexpr size_t kMostFilledBytesInAll = 64 * kMebibyte;

}  // namespace tracer
