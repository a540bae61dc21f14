// Profiles made by hand.
#pragma once

#include <string>

#include "profile/profile.h"

namespace tracer::test {

inline Profile EmptyProfile() {
  return {.run = {.command = {"./app"}, .complete = true, .tracer_version = "test"},
          .modules = {{"/srv/app", "abcd"}},
          .threads = {{7, 8, "worker"}}};
}

// Adds a function that is called from one context only. Returns the id of both.
inline ContextId AddCallee(Profile& profile, ContextId parent, const std::string& name,
                           const ContextTally& tally, uint32_t every = 1) {
  const ContextId id = profile.contexts.size();
  profile.functions.push_back({.name = name, .symbol = name, .file_offset = id, .every = every});
  profile.contexts.push_back(
      {.parent = parent, .function = id, .caller = parent == kRootContext ? kNoFunction : parent});
  profile.measured.contexts[id] = tally;
  profile.measured.threads[{0, id}] = {tally.timed_calls, tally.inclusive_ns, tally.exclusive_ns};
  return id;
}

inline ContextTally Timed(uint64_t calls, uint64_t inclusive_ns, uint64_t exclusive_ns) {
  return {.calls = calls,
          .timed_calls = calls,
          .inclusive_ns = inclusive_ns,
          .exclusive_ns = exclusive_ns};
}

}  // namespace tracer::test
