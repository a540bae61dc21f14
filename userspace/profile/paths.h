// How often each part of a function ran, and by which ways. Offsets are from the function's start.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tracer {

struct CountedInstruction {
  int32_t offset = 0;
  uint64_t count = 0;  // Below that of its block if a call before it did not always return.
  std::string text;
  uint32_t file = 0;  // Among its function's files, if it has a line.
  uint32_t line = 0;
  bool is_probed = false;
  uint32_t call_line = 0;  // If it was inlined: the line, in the first file, that calls its code.
};

struct BasicBlock {
  std::vector<CountedInstruction> instructions;  // Never empty.

  int32_t offset() const { return instructions.front().offset; }
  uint64_t count() const { return instructions.front().count; }
};

// Between blocks, by their indexes.
struct FlowEdge {
  uint32_t from = 0;
  uint32_t to = 0;
  uint64_t count = 0;
  bool goes_back = false;  // To the head of a loop.
};

// After Ball and Larus: from the entry or the head of a loop, to an exit or an edge that goes back.
struct CountedPath {
  std::vector<uint32_t> blocks;  // Never empty.
  bool loops = false;            // It ends by going back.
  uint64_t count = 0;
};

struct FunctionPaths {
  uint32_t function = 0;
  uint64_t calls = 0;
  std::vector<std::string> files;
  std::vector<BasicBlock> blocks;  // By offset.
  std::vector<FlowEdge> edges;
  std::vector<CountedPath> paths;   // The most frequent first.
  bool has_too_many_paths = false;  // Then none is listed.
  uint64_t cut_short = 0;           // How often a path ended within a call, or with the recording.
  uint64_t lost_branches = 0;
};

struct LineCount {
  uint32_t file = 0;
  uint32_t line = 0;
  uint64_t count = 0;
};

// Of each line that has code, by file and line.
std::vector<LineCount> CountLines(const FunctionPaths& function);

}  // namespace tracer
