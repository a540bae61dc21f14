// The Trace Event Format, which chrome://tracing, Perfetto and speedscope read.
#include <array>
#include <bit>
#include <charconv>

#include "base/json.h"
#include "base/status.h"
#include "export/timeline.h"
#include "report/value_text.h"

namespace tracer {
namespace {

// Exactly, which a double would not be.
void AppendMicroseconds(uint64_t ns, std::string& out) {
  std::array<char, 32> text{};
  char* point = std::to_chars(text.begin(), text.end(), ns / 1000).ptr;
  // The thousand keeps the leading zeros, and gives way to the point.
  char* end = std::to_chars(point, text.end(), 1000 + ns % 1000).ptr;
  *point = '.';
  out.append(text.data(), end - text.data());
}

// Viewers add start and duration as doubles, and take a callee whose sum comes out above its
// caller's for no callee at all. So calls that end together must give the very same sum.
void AppendDuration(const Call& call, std::string& out) {
  const auto microseconds = [](uint64_t ns) { return static_cast<double>(ns) / 1000; };
  const double start = microseconds(call.start_ns);
  // A tie rounds to an even last bit, so from some starts no duration leads to an odd end.
  const auto end =
      std::bit_cast<double>(std::bit_cast<uint64_t>(microseconds(call.end_ns())) & ~uint64_t{1});
  if (call.inclusive_ns == 0 || start + microseconds(call.inclusive_ns) == end)
    return AppendMicroseconds(call.inclusive_ns, out);
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), end - start).ptr);
}

class ChromeFormat : public TimelineFormat {
 public:
  explicit ChromeFormat(const Profile& profile)
      : profile_(profile), starts_(profile.functions.size()) {}

  void AddTrack(const Track& track, std::string& out) override {
    const auto add_name = [&](const char* kind, const std::string& name) {
      out += std::exchange(separator_, ",\n");
      out += JsonLine({{"ph", "M"},
                       {"name", kind},
                       {"cat", "__metadata"},
                       {"ts", 0},
                       {"pid", track.pid},
                       {"tid", track.tid},
                       {"args", {{"name", name}}}});
    };
    if (track.is_first_of_process) add_name("process_name", track.process_name);
    add_name("thread_name", track.name);
    places_.push_back(absl::StrCat(R"(,"pid":)", track.pid, R"(,"tid":)", track.tid, R"(,"ts":)"));
  }

  // A document for each call would be ten times slower.
  void AddSlice(const Track& track, FunctionId id, const Call& call, std::string& out) override {
    const FunctionInfo& function = profile_.functions[id];
    if (starts_[id].empty())
      starts_[id] = ",\n{\"ph\":\"X\",\"cat\":\"call\",\"name\":" + JsonLine(function.name);
    out += starts_[id];
    out += places_[track.index];
    AppendMicroseconds(call.start_ns, out);
    out += R"(,"dur":)";
    AppendDuration(call, out);
    if (call.values != nullptr) {
      Json values = Json::object();
      for (size_t i = 0; i < call.values->arguments.size(); ++i) {
        if (const std::string name = NameOfParameter(function, i); !name.empty())
          values[name] = ValueAsJson(call.values->arguments[i]);
      }
      values["return"] = ValueAsJson(call.values->result);
      out += R"(,"args":)" + JsonLine(values);
    }
    out += '}';
  }

  // A wait is a pair of events, so that the complete ones remain the calls.
  void AddMark(const Track& track, const TimelineMark& mark, std::string& out) override {
    const auto add = [&](const char* phase, const std::string& name, uint64_t time_ns,
                         absl::string_view more) {
      absl::StrAppend(&out, ",\n{\"ph\":\"", phase, R"(","cat":")", mark.category, R"(","name":)",
                      JsonLine(name), more, places_[track.index]);
      AppendMicroseconds(time_ns, out);
      out += '}';
    };
    const std::string details = R"(,"args":)" + JsonLine(mark.details);
    if (mark.end_ns == mark.start_ns) {
      add("i", mark.name, mark.start_ns, R"(,"s":"t")" + details);
    } else {
      add("B", mark.name, mark.start_ns, details);
      add("E", mark.name, mark.end_ns, "");
    }
    if (mark.arrow == 0) return;
    add(mark.ends_arrow ? "f" : "s", "wake-up", mark.start_ns,
        absl::StrCat(R"(,"id":)", mark.arrow, mark.ends_arrow ? R"(,"bp":"e")" : ""));
  }

 private:
  const Profile& profile_;
  const char* separator_ = "";
  std::vector<std::string> starts_;  // By function.
  std::vector<std::string> places_;  // By track.
};

}  // namespace

absl::Status ExportChrome(const ExportInput& input, const Sink& sink) {
  ChromeFormat format(input.report.profile());
  RETURN_IF_ERROR(sink("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"));
  RETURN_IF_ERROR(WriteTimeline(input, format, sink));
  return sink("\n]}\n");
}

}  // namespace tracer
