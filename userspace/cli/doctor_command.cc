#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/console.h"
#include "probes/features.h"
#include "probes/programs.h"
#include "report/table.h"
#include "target/proc.h"

namespace tracer {
namespace {

enum class Health { kOk, kSlow, kLimited, kUnknown, kFailed };
constexpr std::array kFindingNames = {"ok", "slow", "limited", "unknown", "failed"};

constexpr const char* kSamplesCheck = "clock_samples";

struct Check {
  std::string name;
  Health finding;
  std::string detail;

  const char* FindingName() const { return kFindingNames[static_cast<size_t>(finding)]; }
};

Check Required(std::string name, const absl::Status& status, absl::string_view if_ok) {
  return {std::move(name), status.ok() ? Health::kOk : Health::kFailed,
          std::string(status.ok() ? if_ok : status.message())};
}

Check Helpful(std::string name, bool present, absl::string_view if_present,
              absl::string_view if_not) {
  return {std::move(name), present ? Health::kOk : Health::kSlow,
          std::string(present ? if_present : if_not)};
}

Check CapabilityCheck(const char* name, int capability, absl::string_view use) {
  const bool present = HasCapability(capability);
  return {absl::AsciiStrToLower(name), present ? Health::kOk : Health::kLimited,
          absl::StrCat(present ? "has " : "lacks ", name, ", needed ", use)};
}

std::vector<Check> RunChecks() {
  utsname system{};
  uname(&system);
  const absl::Status privileges = CheckPrivileges();
  std::vector<Check> checks = {
      {"kernel", Health::kOk,
       absl::StrCat(system.sysname, " ", system.release, " on ", system.machine)},
      Required(
          "privileges", privileges,
          "this user may load eBPF programs; the least that allows it is CAP_BPF and CAP_PERFMON"),
      CapabilityCheck("CAP_SYS_PTRACE", CAP_SYS_PTRACE,
                      "for other users' processes and setuid programs"),
      CapabilityCheck("CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH,
                      "for files that this user cannot read"),
      CapabilityCheck("CAP_SYS_NICE", CAP_SYS_NICE, "to keep up with very many busy threads"),
      CapabilityCheck("CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE,
                      "for libraries that were deleted or replaced"),
      Required("btf", CheckKernelTypes(), "the kernel describes its types"),
      Required("uprobes", UprobeEventType().status(), "the kernel can probe programs"),
  };
  const absl::StatusOr<LinkKind> links = BestLinkKind();
  if (!links.ok()) {
    for (const char* name : {"programs", kSamplesCheck, "multi_links", "session_links"}) {
      checks.push_back(
          {name, Health::kUnknown, privileges.ok() ? "needs uprobes" : "needs privileges"});
    }
    return checks;
  }
  checks.push_back(Required("programs", Programs::Load({.links = *links}).status(),
                            "the kernel accepts the tracer's programs"));
  if (*links == LinkKind::kPerfEvent) {
    checks.push_back(
        Required("cap_sys_admin", CheckPerfEventProbes(), "this user may place perf-event probes"));
  }
  const absl::Status sampling = CheckClockSamples();
  checks.push_back({kSamplesCheck, sampling.ok() ? Health::kOk : Health::kLimited,
                    std::string(sampling.ok() ? "functions without probes get their CPU time"
                                              : sampling.message())});
  checks.push_back(Helpful("multi_links", *links >= LinkKind::kMulti,
                           "thousands of functions attach and detach within seconds",
                           kCostOfPerfEvents));
  checks.push_back(Helpful("session_links", *links >= LinkKind::kSession,
                           "uretprobes make calls cheaper where they are safe",
                           "every exit needs a single step, which doubles the cost of short "
                           "functions; Linux 6.13 or later lifts this"));
  return checks;
}

class DoctorCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "doctor",
            .usage = "tracer doctor [OPTIONS]",
            .summary = "Say what this kernel and user can do, and how to fix what they cannot.",
            .max_words = 0};
  }

  std::vector<Option> Options() override { return {TextOrJsonOption(json_)}; }

  absl::StatusOr<int> Run(const Arguments& /*arguments*/) override {
    const std::vector<Check> checks = RunChecks();
    const bool can_trace = std::ranges::count(checks, Health::kFailed, &Check::finding) == 0;
    RETURN_IF_ERROR(Print(json_ ? AsJson(checks, can_trace) : AsText(checks, can_trace)));
    return can_trace ? 0 : 1;
  }

 private:
  static std::string AsJson(const std::vector<Check>& checks, bool can_trace) {
    Json out = {{"schema", kJsonSchema}, {"can_trace", can_trace}};
    for (const Check& check : checks) {
      out["checks"].push_back(
          {{"name", check.name}, {"status", check.FindingName()}, {"detail", check.detail}});
    }
    return JsonDocument(out);
  }

  static std::string AsText(const std::vector<Check>& checks, bool can_trace) {
    const TextStyle style = TextStyle::For(STDOUT_FILENO);
    std::string text;
    for (const Check& check : checks) {
      const std::string line = style.Paragraph(
          absl::StrFormat("%-8s %-22s %s", check.FindingName(), check.name, check.detail));
      text += check.finding == Health::kOk ? line : style.Warning(line);
    }
    return text + "\n" + style.Paragraph(Verdict(checks, can_trace));
  }

  static const char* Verdict(const std::vector<Check>& checks, bool can_trace) {
    if (!can_trace) return "Cannot trace yet. 'report', 'dump' and 'list' work anyway.";
    return std::ranges::find(checks, kSamplesCheck, &Check::name)->finding == Health::kOk
               ? "Ready to trace."
               : "Can trace, but the hottest functions will get no time; see clock_samples above.";
  }

  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace tracer
