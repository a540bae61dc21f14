// Control groups, each named by its folder.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"

namespace tracer {

// Takes a folder, or a path within the hierarchy as /proc/PID/cgroup shows it.
absl::StatusOr<std::string> FindCgroup(const std::string& path);

// Takes a running systemd unit's name or alias. A name with no type is a service's.
absl::StatusOr<std::string> FindCgroupOfUnit(const std::string& unit);

// As the kernel knows it.
uint64_t CgroupId(const std::string& folder);

// With those of the cgroups beneath it, but without this process. Nothing if it has been removed.
std::optional<std::set<pid_t>> ProcessesInCgroup(const std::string& folder);

}  // namespace tracer
