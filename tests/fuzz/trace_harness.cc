#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include "analysis/comparison.h"
#include "analysis/heap_comparison.h"
#include "base/files.h"
#include "export/exports.h"
#include "export/heap_exports.h"
#include "export/html.h"
#include "profile/merge.h"
#include "report/dump.h"
#include "report/paths_report.h"
#include "report/report.h"
#include "tests/fuzz/harnesses.h"
#include "tracefile/chunks.h"
#include "tracefile/profile_codec.h"
#include "tracefile/reader.h"

namespace tracer::test {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

const TextStyle kNarrow = {.width = 80};

std::string PackChunks(absl::string_view fields) {
  static ChunkEncoder encoder;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(fields.data()),
                                            static_cast<int>(fields.size()));
  std::string file = FileHeader();
  std::string message;
  for (uint32_t tag = in.ReadTag(); tag != 0 && Wire::ReadBytes(&in, &message);
       tag = in.ReadTag()) {
    const auto kind = static_cast<ChunkKind>(Wire::GetTagFieldNumber(tag));
    absl::StrAppend(&file, encoder.Encode(kind, message).value());
  }
  return file;
}

void ShowViews(const Profile& profile, const StoredCalls& calls) {
  for (const View view :
       {View::kFlat, View::kTree, View::kLines, View::kThreads, View::kCommands}) {
    const ReportRows rows(profile, {.view = view});
    TextReport(rows, kNarrow);
    JsonReport(rows);
    CsvReport(rows);
  }
  const ReportRows rows(profile, {});
  SlowestCalls(rows, calls, kNarrow).IgnoreError();
  FrequentValues(rows, calls, kNarrow).IgnoreError();
  RankedWaits(rows, kNarrow, true);
  Histograms(rows, kNarrow);
  CallGraphBlocks(rows, kNarrow);
  CallersOfFunctions(rows, kNarrow);
  ProcessTree(rows, kNarrow);
  const auto discard = [](absl::string_view /*bytes*/) { return absl::OkStatus(); };
  for (const auto write : {ExportHtml, ExportFlameGraph, ExportFolded, ExportPprof, ExportCallgrind,
                           ExportPerfetto, ExportChrome, ExportPerun}) {
    write({rows, calls}, discard).IgnoreError();
  }
  for (const auto write : {ExportFlameGraph, ExportFolded, ExportPprof})
    write({.report = rows, .calls = calls, .weight = Weight::kOffCpu}, discard).IgnoreError();
}

void ShowPaths(const Profile& profile) {
  const auto read_source = [](const std::string& /*path*/) { return "one\ntwo\n"; };
  for (const PathsView view : {PathsView::kSource, PathsView::kAssembly}) {
    PathsAsText(profile, {view, SIZE_MAX, read_source}, kNarrow);
  }
  PathsAsJson(profile, SIZE_MAX);
  PathsAsDot(profile);
}

void ShowHeap(const Profile& profile) {
  if (profile.samples.heap.runs == 0) return;
  const HeapFigures figures(profile);
  const HeapReport report{profile, figures};
  HeapAsText(report, kNarrow);
  HeapAsHtml(report);
  HeapAsFolded(report);
  HeapAsPprof(report).IgnoreError();
  CompareHeaps(profile, profile, {}).IgnoreError();
}

void MergeAndCompare(const Profile& profile) {
  Profile later = profile;
  later.run.host += "2";
  ProfileMerger merger;
  if (!merger.Add(profile).ok() || !merger.Add(later).ok()) return;
  const Profile merged = merger.Take();
  // What `merge` writes must open.
  Profile again;
  if (!ApplyUpdate(UpdateEncoder::EncodeWhole(merged), again).ok()) std::abort();
  const auto comparison = Compare({Summarise(profile)}, {Summarise(merged)}, {});
  if (comparison.ok()) ComparisonAsHtml(*comparison);
}

bool UseTrace(absl::string_view content) {
  const UniqueFd file = MakeMemoryFile(content).value();
  const std::string path = PathOfDescriptor(file.get());
  CallDumper dumper({}, {});
  FilteredProfile filtered({.commands = {"*"}});
  const absl::StatusOr<Trace> trace = ReadTrace(
      path,
      [&](const Profile& so_far, absl::Span<const Call> calls) {
        dumper.Format(so_far, calls);
        filtered.AddCalls(so_far, calls);
        return absl::OkStatus();
      },
      [&](const Profile& so_far, const Incidents& incidents) {
        dumper.FormatEvents(so_far, incidents);
        filtered.AddIncidents(so_far, incidents);
        return absl::OkStatus();
      });
  if (!trace.ok()) return false;
  TextReport(ReportRows(filtered.Take(trace->profile), {}), kNarrow);
  ShowViews(trace->profile, StoredCalls(path, trace->profile));
  ShowPaths(trace->profile);
  ShowHeap(trace->profile);
  MergeAndCompare(trace->profile);
  return trace->damage.ok();
}

}  // namespace

bool FuzzTrace(absl::string_view bytes) { return UseTrace(bytes) || UseTrace(PackChunks(bytes)); }

std::string UnpackChunks(const std::string& trace_path) {
  const ChunkReader reader = ChunkReader::Open(trace_path).value();
  std::string fields;
  {
    google::protobuf::io::StringOutputStream stream(&fields);
    google::protobuf::io::CodedOutputStream out(&stream);
    for (auto chunk = reader.Next({}).value(); chunk; chunk = reader.Next(chunk).value()) {
      Wire::WriteBytes(static_cast<int>(chunk->kind), reader.Read(*chunk).value(), &out);
    }
  }
  return fields;
}

}  // namespace tracer::test
