// Between a profile and the updates that build it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "profile/incidents.h"

namespace tracer {

// Remembers what it has encoded, so that each update contains only what is new.
class UpdateEncoder {
 public:
  bool HasNewDefinitions(const Profile& profile) const;

  // The run, the losses, all new definitions, and what was measured and sampled.
  std::string Encode(const Profile& profile, const Measurements& measured,
                     const ClockSamples& samples, const Incidents& incidents = {});

  // Only the last three, for a file that gets all definitions in some other way.
  static std::string EncodeMeasured(const Measurements& measured, const ClockSamples& samples,
                                    const Incidents& incidents);

  // An update that replaces all before it.
  static std::string EncodeWhole(const Profile& profile);

 private:
  // What the file says of a function so far.
  struct Written {
    static Written AsDefined(const FunctionInfo& function) {
      return {{function.unprobed, function.armed_late, function.patched}};
    }

    std::array<bool, 3> definition{};  // What may change in that.
    bool has_source_line = false;
    bool is_throttled = false;
    bool is_sparse = false;
    bool calls_throttled = false;
  };

  size_t modules_ = 0;
  size_t functions_ = 0;
  size_t skipped_ = 0;
  size_t contexts_ = 0;
  size_t paths_ = 0;
  size_t processes_ = 0;
  std::vector<Thread> threads_;
  std::vector<Written> written_;  // By function.
  bool starts_over_ = false;
};

// Fails, saying what is wrong, if the update is malformed. Every id in `profile` stays valid.
// Unless `incidents` is null it gets those, with their stacks in the profile's table.
absl::Status ApplyUpdate(absl::string_view message, Profile& profile,
                         Incidents* incidents = nullptr);

}  // namespace tracer
