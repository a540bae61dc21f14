#include "tracefile/reader.h"

#include "base/status.h"
#include "tracefile/call_codec.h"
#include "tracefile/chunks.h"
#include "tracefile/profile_codec.h"

namespace tracer {
namespace {

absl::Status ReadChunks(const ChunkReader& reader, const CallVisitor& visit,
                        const IncidentVisitor& visit_incidents, Profile& profile) {
  std::optional<ChunkLocation> chunk;
  CallDecoder decoder;
  while (true) {
    ASSIGN_OR_RETURN(chunk, reader.Next(chunk));
    if (!chunk) return absl::OkStatus();
    // Other kinds are left to the later versions that add them.
    if (chunk->kind == ChunkKind::kProfileUpdate) {
      ASSIGN_OR_RETURN(const std::string message, reader.Read(*chunk));
      Incidents incidents;
      const absl::Status applied =
          ApplyUpdate(message, profile, visit_incidents ? &incidents : nullptr);
      if (!applied.ok()) return reader.DamageAt(chunk->offset, applied.message());
      if (!incidents.empty()) RETURN_IF_ERROR(visit_incidents(profile, std::move(incidents)));
    } else if (chunk->kind == ChunkKind::kCalls && visit) {
      ASSIGN_OR_RETURN(const std::string message, reader.Read(*chunk));
      const absl::StatusOr<absl::Span<const Call>> calls = decoder.Decode(message, profile);
      if (!calls.ok()) return reader.DamageAt(chunk->offset, calls.status().message());
      RETURN_IF_ERROR(visit(profile, *calls));
    }
  }
}

}  // namespace

absl::StatusOr<Trace> ReadTrace(const std::string& path, const CallVisitor& visit,
                                const IncidentVisitor& visit_incidents) {
  ASSIGN_OR_RETURN(const ChunkReader reader, ChunkReader::Open(path));
  Trace trace;
  trace.damage = ReadChunks(reader, visit, visit_incidents, trace.profile);
  const bool has_content = !trace.profile.run.tracer_version.empty();
  if (!trace.damage.ok() && !(absl::IsDataLoss(trace.damage) && has_content)) return trace.damage;
  if (!has_content) {
    return absl::DataLossError(
        absl::StrCat(path, " ends before its first chunk; copy or record it again"));
  }
  if (!trace.damage.ok()) trace.profile.run.complete = false;
  return trace;
}

absl::StatusOr<Profile> ReadWholeProfile(const std::string& path) {
  ASSIGN_OR_RETURN(Trace trace, ReadTrace(path));
  RETURN_IF_ERROR(trace.damage);
  return std::move(trace.profile);
}

bool IsTraceFile(const std::string& path) {
  // A newer version is refused in other words.
  const absl::Status status = ChunkReader::Open(path).status();
  return status.ok() || absl::IsFailedPrecondition(status);
}

}  // namespace tracer
