#include "tracefile/writer.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/status.h"

namespace tracer {

TraceWriter::TraceWriter(UniqueFd file, const Profile& profile) : profile_(profile) {
  BeginFile(std::move(file));
}

void TraceWriter::BeginFile(UniqueFd file) {
  file_ = std::move(file);
  updates_ = {};
  const std::string header = FileHeader();
  status_ = WriteAll(file_.get(), header);
  chunk_ends_ = {header.size()};
  WriteUpdate({});
}

void TraceWriter::WriteChunk(ChunkKind kind, absl::string_view message) {
  if (!status_.ok()) return;
  const absl::StatusOr<absl::string_view> chunk = chunks_.Encode(kind, message);
  status_ = chunk.status();
  if (chunk.ok()) WriteEncoded(*chunk);
}

void TraceWriter::WriteEncoded(absl::string_view chunks) {
  if (status_.ok()) status_ = WriteAll(file_.get(), chunks);
  if (status_.ok()) chunk_ends_.push_back(chunk_ends_.back() + chunks.size());
}

void TraceWriter::FlushCalls() {
  if (calls_.size() == 0) return;
  // A file cut after any chunk must define all that its calls refer to.
  if (updates_.HasNewDefinitions(profile_)) {
    WriteChunk(ChunkKind::kProfileUpdate, updates_.Encode(profile_, {}, {}));
  }
  WriteChunk(ChunkKind::kCalls, calls_.Take());
}

void TraceWriter::WriteUpdate(const Measurements& measured, const ClockSamples& samples,
                              const Incidents& incidents) {
  FlushCalls();
  WriteChunk(ChunkKind::kProfileUpdate, updates_.Encode(profile_, measured, samples, incidents));
}

absl::Status TraceWriter::Rescue() {
  ASSIGN_OR_RETURN(const absl::string_view chunk,
                   chunks_.Encode(ChunkKind::kProfileUpdate, UpdateEncoder::EncodeWhole(profile_)));
  // Overwriting needs no new space, so cut back to where the chunk fits within the file.
  const auto file_bytes = static_cast<uint64_t>(lseek(file_.get(), 0, SEEK_END));
  while (chunk_ends_.size() > 1 && chunk_ends_.back() + chunk.size() > file_bytes) {
    chunk_ends_.pop_back();
  }
  const auto start = static_cast<off_t>(chunk_ends_.back());
  const auto end = static_cast<off_t>(start + chunk.size());
  // Nothing that is there may be given up for a chunk that does not fit after all.
  errno = posix_fallocate(file_.get(), start, end - start);
  if (errno != 0 || lseek(file_.get(), start, SEEK_SET) < 0) return ErrnoError("no room");
  RETURN_IF_ERROR(WriteAll(file_.get(), chunk));
  if (ftruncate(file_.get(), end) != 0) return ErrnoError("cannot shorten the file");
  return absl::OkStatus();
}

absl::StatusOr<std::string> EncodeTotals(const Profile& profile) {
  ChunkEncoder chunks;
  ASSIGN_OR_RETURN(const absl::string_view chunk,
                   chunks.Encode(ChunkKind::kProfileUpdate, UpdateEncoder::EncodeWhole(profile)));
  return absl::StrCat(FileHeader(), chunk);
}

}  // namespace tracer
