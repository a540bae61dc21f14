#include "history/builds.h"

#include <set>

#include "absl/strings/numbers.h"
#include "base/json.h"
#include "base/status.h"
#include "binary/debug_file.h"

namespace tracer {
namespace {

bool IsAsItRan(const Module& module, const ModuleInfo& traced, const RunInfo& run) {
  if (!traced.build_id.empty()) return module.file().BuildId() == traced.build_id;
  return module.file().stamp().modified_ns <= run.started_unix_ns;
}

Json AsJson(const BuildFingerprints& build) {
  Json functions = Json::array();
  for (const auto& [name, fingerprints] : build.functions) {
    for (const uint64_t fingerprint : fingerprints) {
      functions.push_back({{"name", name}, {"fingerprint", absl::StrCat(absl::Hex(fingerprint))}});
    }
  }
  return {{"names", build.module_names},
          {"is_program", build.is_program},
          {"functions", std::move(functions)}};
}

}  // namespace

EncodedBuilds EncodeBuilds(const Profile& profile) {
  std::set<uint32_t> probed;
  for (const FunctionInfo& function : profile.functions) {
    if (!function.unprobed) probed.insert(function.module);
  }
  EncodedBuilds encoded;
  Json modules = Json::array();
  for (const uint32_t index : probed) {
    const ModuleInfo& traced = profile.modules[index];
    const auto module = OpenWithDebugFile(traced.path);
    if (module.ok() && IsAsItRan(**module, traced, profile.run)) {
      modules.push_back(AsJson(FingerprintAll(**module)));
    } else {
      encoded.missing.push_back(traced.path);
    }
  }
  encoded.json = JsonLine({{"schema", kJsonSchema}, {"modules", std::move(modules)}});
  return encoded;
}

absl::StatusOr<std::vector<BuildFingerprints>> DecodeBuilds(absl::string_view json) {
  ASSIGN_OR_RETURN(const Json document, ParseJson(json, "the history's list of functions"));
  JsonReader all(document);
  all.RequireKnownSchema();
  std::vector<BuildFingerprints> builds;
  for (const Json& in : all.List("modules")) {
    JsonReader module(in);
    builds.push_back(
        {.module_names = module.Texts("names"), .is_program = module.Flag("is_program", false)});
    for (const Json& entry : module.List("functions")) {
      JsonReader function(entry);
      // One that cannot be read counts as changed.
      if (uint64_t value = 0; absl::SimpleHexAtoi(function.Text("fingerprint"), &value)) {
        builds.back().functions[function.Text("name")].push_back(value);
      }
    }
    RETURN_IF_ERROR(module.status());
  }
  RETURN_IF_ERROR(all.status());
  return builds;
}

}  // namespace tracer
