#include "probes/records.h"

#include <cstring>

#include "absl/strings/str_split.h"
#include "bpf/shared_stacks.h"
#include "bpf/shared_values.h"
#include "probes/live.h"

namespace tracer {
namespace {

static_assert(uint32_t{CALL_UNWOUND} == Call::kUnwound &&
              uint32_t{CALL_UNFINISHED} == Call::kUnfinished &&
              uint32_t{CALL_END_UNSEEN} == Call::kEndUnseen);
static_assert(kMostOpenCalls == MAX_OPEN_FRAMES);

template <size_t kBytes>
absl::string_view TextIn(const char (&buffer)[kBytes]) {
  return {buffer, strnlen(buffer, kBytes)};
}

CallRecord CallIn(const call_record& in) {
  return {.pid = in.pid,
          .tid = in.tid,
          .context = in.context,
          .depth = in.depth,
          .flags = in.flags,
          .start_ns = in.start_ns,
          .inclusive_ns = in.inclusive_ns,
          .exclusive_ns = in.exclusive_ns,
          .pauses = PausesOf(in.pauses)};
}

ThreadRecord ThreadIn(const thread_record& in) {
  return {.has_begun = in.kind == RECORD_THREAD_BEGAN,
          .pid = in.pid,
          .tid = in.tid,
          .name = TextIn(in.name),
          .command = TextIn(in.command)};
}

SampleRecord::Place PlaceOfSample(sample_place place) {
  switch (place) {
    case SAMPLE_IN_FILE:
      return SampleRecord::Place::kInFile;
    case SAMPLE_IN_MEMORY:
      return SampleRecord::Place::kInMemory;
    case SAMPLE_IN_VDSO:
      return SampleRecord::Place::kInVdso;
    case SAMPLE_IN_PROBE:
      return SampleRecord::Place::kInProbe;
    case SAMPLE_UNKNOWN:
      break;
  }
  return SampleRecord::Place::kUnknown;
}

ProcessRecord ProcessIn(const process_record& in) {
  const size_t bytes = std::min<size_t>(in.command_bytes, sizeof(in.command));
  ProcessRecord out{.has_exited = in.kind == RECORD_EXIT,
                    .pid = in.pid,
                    .added_ns = in.added_ns,
                    .parent_added_ns = in.parent_added_ns,
                    .time_ns = in.time_ns,
                    .cpu_ns = in.cpu_ns,
                    .name = TextIn(in.name)};
  if (bytes == 0) return out;
  out.command = absl::StrSplit(absl::string_view(in.command, bytes - 1), '\0');
  if (bytes < in.command_bytes) out.command.back() += "…";
  return out;
}

ValuesRecord ValuesIn(ValuesRecord::Kind kind, const void* record) {
  const auto& in = *static_cast<const value_record*>(record);
  return {.kind = kind,
          .pid = in.pid,
          .tid = in.tid,
          .subject = in.layout % MAX_FUNCTIONS,
          .time_ns = in.time_ns,
          .lost_events = in.lost_events,
          .pauses = PausesOf(in.pauses),
          .words = in.values,
          .known = in.known,
          .strings_read = in.strings_read,
          .strings = reinterpret_cast<const char*>(&in + 1)};
}

}  // namespace

SampleRecord SampleIn(const sample_record& in) {
  return {.place = PlaceOfSample(static_cast<sample_place>(in.place)),
          .pid = in.pid,
          .address = in.address,
          .user = in.user,
          .inode = in.inode,
          .file_bytes = in.file_bytes,
          .file_offset = in.file_offset};
}

Pauses PausesOf(const pauses& live) {
  return {.blocked_ns = ReadLive(live.blocked_ns),
          .runnable_ns = ReadLive(live.runnable_ns),
          .tracer_ns = ReadLive(live.tracer_ns),
          .inflated_ns = ReadLive(live.inflated_ns)};
}

void DecodeRecord(const void* record, RecordReader& reader) {
  // With no default, the compiler points here when a kind is added.
  switch (static_cast<record_kind>(*static_cast<const uint32_t*>(record))) {
    case RECORD_CALL:
      return reader.AddCall(CallIn(*static_cast<const call_record*>(record)));
    case RECORD_THREAD_BEGAN:
    case RECORD_THREAD_ENDED:
      return reader.AddThread(ThreadIn(*static_cast<const thread_record*>(record)));
    case RECORD_EXEC:
    case RECORD_EXIT:
      return reader.AddProcess(ProcessIn(*static_cast<const process_record*>(record)));
    case RECORD_SAMPLE: {
      const auto& sample = *static_cast<const sample_record*>(record);
      return reader.AddSample(SampleIn(sample), sample.context);
    }
    case RECORD_ARGUMENTS:
      return reader.AddValues(ValuesIn(ValuesRecord::Kind::kArguments, record));
    case RECORD_RESULT:
      return reader.AddValues(ValuesIn(ValuesRecord::Kind::kResult, record));
    case RECORD_EVENT:
      return reader.AddValues(ValuesIn(ValuesRecord::Kind::kEvent, record));
  }
}

}  // namespace tracer
