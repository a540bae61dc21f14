#include <libdeflate.h>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "base/text.h"
#include "export/exports.h"
#include "export/heap_exports.h"
#include "pprof.pb.h"
#include "profile/stack_joining.h"
#include "report/labels.h"
#include "report/notes.h"

namespace tracer {
namespace {

absl::StatusOr<std::string> Gzip(absl::string_view bytes) {
  constexpr int kUsualLevel = 6;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> deflater(
      libdeflate_alloc_compressor(kUsualLevel), libdeflate_free_compressor);
  if (deflater == nullptr) return absl::ResourceExhaustedError("cannot compress the profile");
  std::string packed(libdeflate_gzip_compress_bound(deflater.get(), bytes.size()), '\0');
  packed.resize(libdeflate_gzip_compress(deflater.get(), bytes.data(), bytes.size(), packed.data(),
                                         packed.size()));
  return packed;
}

class PprofBuilder {
 public:
  explicit PprofBuilder(const Profile& profile) : profile_(profile) {
    Text("");
    out_.set_time_nanos(profile.run.started_unix_ns + static_cast<int64_t>(profile.run.offset_ns));
    out_.set_duration_nanos(static_cast<int64_t>(profile.run.duration_ns));
    for (const std::string& note : NotesOnOmissions(profile)) out_.add_comment(Text(note));
    for (const ModuleInfo& module : profile.modules) {
      pprof::Mapping& mapping = *out_.add_mapping();
      mapping.set_id(out_.mapping_size());
      mapping.set_filename(Text(module.path));
      mapping.set_build_id(Text(module.build_id));
      mapping.set_has_functions(true);
    }
  }

  // The last type is the one that pprof shows first.
  std::string Build(const ProfileFigures& figures) {
    AddType("calls", "count");
    AddType("time", "nanoseconds");
    if (!profile_.samples.event.name.empty()) AddType(profile_.samples.event.name, "count");
    for (const StackNode& node : figures.stacks)
      AddSample(figures.stacks, node, {node.calls, node.self_ns, 0});
    for (const StackNode& node : figures.event_stacks)
      AddSample(figures.event_stacks, node, {0, 0, node.self_ns});
    return out_.SerializeAsString();
  }

  std::string BuildOfWaits() {
    AddType("waits", "count");
    AddType("off-cpu", "nanoseconds");
    const StackTree tree = TreeOfWaits(profile_);
    for (const StackNode& node : tree) AddSample(tree, node, {node.calls, node.self_ns, 0});
    return out_.SerializeAsString();
  }

  std::string BuildOfHeap(const HeapSites& view) {
    AddType("alloc_objects", "count");
    AddType("alloc_space", "bytes");
    AddType("inuse_objects", "count");
    AddType("inuse_space", "bytes");
    for (const auto& [source, stack, tally] : view.sites) {
      pprof::Sample& sample = *out_.add_sample();
      for (const uint64_t value :
           {tally.allocations, tally.bytes, tally.live_blocks, tally.live_bytes})
        sample.add_value(static_cast<int64_t>(value));
      for (auto id = stack.rbegin(); id != stack.rend(); ++id)
        sample.add_location_id(LocationOf(*id));
    }
    return out_.SerializeAsString();
  }

 private:
  void AddType(absl::string_view name, absl::string_view unit) {
    pprof::ValueType& type = *out_.add_sample_type();
    type.set_type(Text(name));
    type.set_unit(Text(unit));
  }

  void AddSample(const StackTree& tree, const StackNode& leaf,
                 const std::array<uint64_t, 3>& values) {
    if (values == std::array<uint64_t, 3>{}) return;
    pprof::Sample& sample = *out_.add_sample();
    for (int type = 0; type < out_.sample_type_size(); ++type)
      sample.add_value(static_cast<int64_t>(values[type]));
    // pprof's flat times are then the report's, in which inlined code counts for its host.
    const StackNode* host = &tree[HostOf(tree, &leaf - tree.data())];
    for (const StackNode* node = host;; node = &tree[node->parent]) {
      sample.add_location_id(LocationOf(node->function));
      if (node->parent == StackNode::kNoParent) break;
    }
  }

  int64_t Text(absl::string_view text) {
    const auto [entry, is_new] = texts_.try_emplace(text, texts_.size());
    if (is_new) out_.add_string_table(Printable(text));
    return entry->second;
  }

  uint64_t LocationOf(FunctionId id) {
    const auto [entry, is_new] = locations_.try_emplace(id, locations_.size() + 1);
    if (!is_new) return entry->second;
    const FunctionInfo info = id == kNoFunction ? FunctionInfo{.name = std::string(kUnknownCode)}
                                                : profile_.functions[id];
    pprof::Function& function = *out_.add_function();
    function.set_id(entry->second);
    function.set_name(Text(info.name));
    function.set_system_name(Text(info.symbol));
    function.set_filename(Text(info.source_file));
    function.set_start_line(info.source_line);
    pprof::Location& location = *out_.add_location();
    location.set_id(entry->second);
    location.set_mapping_id(id == kNoFunction ? 0 : info.module + 1);
    pprof::Line& line = *location.add_line();
    line.set_function_id(entry->second);
    line.set_line(info.source_line);
    return entry->second;
  }

  const Profile& profile_;
  pprof::Profile out_;
  absl::flat_hash_map<std::string, int64_t> texts_;
  absl::flat_hash_map<FunctionId, uint64_t> locations_;
};

}  // namespace

absl::StatusOr<std::string> HeapAsPprof(const HeapReport& report) {
  return Gzip(PprofBuilder(report.profile).BuildOfHeap(report.figures.main()));
}

absl::Status ExportPprof(const ExportInput& input, const Sink& sink) {
  PprofBuilder builder(input.report.profile());
  ASSIGN_OR_RETURN(const std::string packed,
                   Gzip(input.weight == Weight::kOffCpu ? builder.BuildOfWaits()
                                                        : builder.Build(input.report.figures())));
  return sink(packed);
}

}  // namespace tracer
