#include "base/text.h"
#include "export/timeline.h"
#include "perfetto.pb.h"
#include "report/value_text.h"

namespace tracer {
namespace {

constexpr uint32_t kSequence = 1;
constexpr uint32_t kClearsNames = 1;
constexpr uint32_t kUsesNames = 2;

class PerfettoFormat : public TimelineFormat {
 public:
  explicit PerfettoFormat(const Profile& profile)
      : profile_(profile), is_named_(profile.functions.size()) {
    for (const auto type : {perfetto::Event::BEGIN, perfetto::Event::END}) {
      perfetto::Packet& packet = *slice_.add_packet();
      packet.set_sequence_id(kSequence);
      packet.mutable_event()->set_type(type);
    }
    slice_.mutable_packet(0)->set_sequence_flags(kUsesNames);
  }

  void AddTrack(const Track& track, std::string& out) override {
    perfetto::Trace trace;
    const auto describe = [&trace](uint64_t id) -> perfetto::TrackDescriptor& {
      perfetto::Packet& packet = *trace.add_packet();
      packet.set_sequence_id(kSequence);
      packet.mutable_track()->set_id(id);
      return *packet.mutable_track();
    };
    if (track.is_first_of_process) {
      auto& process = *describe(uint64_t{track.pid} << 32).mutable_process();
      process.set_pid(static_cast<int32_t>(track.pid));
      process.set_name(Printable(track.process_name));
    }
    auto& thread = *describe(track.index + 1).mutable_thread();
    thread.set_pid(static_cast<int32_t>(track.pid));
    thread.set_tid(static_cast<int32_t>(track.tid));
    thread.set_name(Printable(track.name));
    if (track.index == 0) trace.mutable_packet(0)->set_sequence_flags(kClearsNames);
    trace.AppendToString(&out);
  }

  void AddSlice(const Track& track, FunctionId id, const Call& call, std::string& out) override {
    perfetto::Packet& begin = *slice_.mutable_packet(0);
    perfetto::Packet& end = *slice_.mutable_packet(1);
    begin.set_timestamp(call.start_ns);
    end.set_timestamp(call.end_ns());
    begin.mutable_event()->set_name_id(id + 1);
    for (perfetto::Packet* packet : {&begin, &end})
      packet->mutable_event()->set_track_id(track.index + 1);
    const bool is_plain = is_named_[id] && call.values == nullptr;
    if (!is_plain) AddDetails(id, call, begin);
    slice_.AppendToString(&out);
    if (is_plain) return;
    begin.clear_interned();
    begin.mutable_event()->clear_annotations();
  }

  void AddMark(const Track& track, const TimelineMark& mark, std::string& out) override {
    perfetto::Trace trace;
    const auto add = [&](perfetto::Event::Type type, uint64_t time_ns) -> perfetto::Event& {
      perfetto::Packet& packet = *trace.add_packet();
      packet.set_sequence_id(kSequence);
      packet.set_timestamp(time_ns);
      packet.mutable_event()->set_type(type);
      packet.mutable_event()->set_track_id(track.index + 1);
      return *packet.mutable_event();
    };
    const bool is_instant = mark.end_ns == mark.start_ns;
    perfetto::Event& event =
        add(is_instant ? perfetto::Event::INSTANT : perfetto::Event::BEGIN, mark.start_ns);
    event.add_categories(mark.category);
    event.set_name(Printable(mark.name));
    for (const auto& [name, value] : mark.details.items()) {
      perfetto::Annotation& annotation = *event.add_annotations();
      annotation.set_name(Printable(name));
      annotation.set_value(Printable(value.is_string() ? value.get<std::string>() : value.dump()));
    }
    if (mark.arrow != 0)
      mark.ends_arrow ? event.add_terminating_flow_ids(mark.arrow) : event.add_flow_ids(mark.arrow);
    if (!is_instant) add(perfetto::Event::END, mark.end_ns);
    trace.AppendToString(&out);
  }

 private:
  void AddDetails(FunctionId id, const Call& call, perfetto::Packet& begin) {
    const FunctionInfo& function = profile_.functions[id];
    if (!is_named_[id]) {
      is_named_[id] = true;
      auto& name = *begin.mutable_interned()->add_event_names();
      name.set_id(id + 1);
      name.set_name(Printable(function.name));
    }
    if (call.values == nullptr) return;
    const auto annotate = [&begin](const std::string& name, const Value& value) {
      if (value.kind == Value::Kind::kUnknown) return;
      perfetto::Annotation& annotation = *begin.mutable_event()->add_annotations();
      annotation.set_name(Printable(name));
      annotation.set_value(Printable(FormatValue(value)));
    };
    for (size_t i = 0; i < call.values->arguments.size(); ++i)
      annotate(NameOfParameter(function, i), call.values->arguments[i]);
    annotate("return", call.values->result);
  }

  const Profile& profile_;
  std::vector<bool> is_named_;
  perfetto::Trace slice_;  // Filled in again for each call, which spares it all allocation.
};

}  // namespace

absl::Status ExportPerfetto(const ExportInput& input, const Sink& sink) {
  PerfettoFormat format(input.report.profile());
  return WriteTimeline(input, format, sink);
}

}  // namespace tracer
