// What the programs send about calls, threads and samples.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "probes/context_table.h"
#include "profile/profile.h"

struct pauses;
struct sample_record;

namespace tracer {

constexpr size_t kMostOpenCalls = 1 << 19;

struct CallRecord {
  uint32_t pid = 0;
  uint32_t tid = 0;
  KernelContextId context = 0;
  uint32_t depth = 0;
  uint32_t flags = 0;     // As in Call.
  uint64_t start_ns = 0;  // On the monotonic clock.
  uint64_t inclusive_ns = 0;
  uint64_t exclusive_ns = 0;
  Pauses pauses;  // Within its inclusive time.
};

// At a thread's first hit in a program, and at its end.
struct ThreadRecord {
  bool has_begun = false;
  uint32_t pid = 0;
  uint32_t tid = 0;
  absl::string_view name;
  absl::string_view command;  // The name of its process's main thread.
};

// Where a thread was at a tick of its CPU clock. Time in the kernel counts where it was entered.
// It also stands for each frame of a sample's stack.
struct SampleRecord {
  enum class Place {
    kInFile,
    kInMemory,
    kInVdso,
    kInProbe,
    kUnknown,
    kInStub,
    kInFunction,    // Of an interpreter.
    kInTailCaller,  // It has left the stack by a jump.
  };

  Place place = Place::kUnknown;
  uint32_t pid = 0;
  uint64_t address = 0;
  uint32_t user = 0;
  uint32_t inode = 0;  // These three are for a file, and this is the low half of the number.
  uint64_t file_bytes = 0;
  uint64_t file_offset = 0;
  FunctionId function = 0;  // For the last two places.
  uint32_t line = 0;
  bool runs_script = false;  // Its callee on the stack is a function of that interpreter.

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const SampleRecord& of) {
    return Hash::combine(std::move(hash), of.address, of.file_offset, of.function);
  }
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const SampleRecord&) const = default;
};

// At an exec or an exit.
struct ProcessRecord {
  bool has_exited = false;
  uint32_t pid = 0;
  uint64_t added_ns = 0;  // These two are as in TracedProcess.
  uint64_t parent_added_ns = 0;
  uint64_t time_ns = 0;
  uint64_t cpu_ns = 0;
  absl::string_view name;
  std::vector<std::string> command;  // At an exec. If it is long, it ends with "…".
};

// A call's arguments or its result, which go ahead of the record with the same thread and start. Or
// else a hit of a USDT probe. ReadValues makes sense of it.
struct ValuesRecord {
  enum class Kind { kArguments, kResult, kEvent };

  Kind kind = Kind::kArguments;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t subject = 0;  // A function, or the index of a USDT probe's site.
  uint64_t time_ns = 0;
  uint32_t lost_events = 0;  // These two are all that its thread has had.
  Pauses pauses;
  absl::Span<const unsigned long long> words;
  std::bitset<16> known;
  std::bitset<16> strings_read;
  const char* strings = nullptr;
};

// Views last only for the call.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  virtual void AddCall(const CallRecord& record) = 0;
  virtual void AddThread(const ThreadRecord& record) = 0;
  virtual void AddProcess(const ProcessRecord& record) = 0;
  virtual void AddSample(const SampleRecord& record, KernelContextId context) = 0;
  virtual void AddValues(const ValuesRecord& record) = 0;
};

// Takes any record of bpf/shared.h.
void DecodeRecord(const void* record, RecordReader& reader);

Pauses PausesOf(const pauses& live);
SampleRecord SampleIn(const sample_record& in);

}  // namespace tracer
