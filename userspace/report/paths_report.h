// The blocks, lines and paths of the functions in a trace that was recorded with --paths.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "profile/profile.h"
#include "report/table.h"

namespace tracer {

enum class PathsView { kSource, kAssembly };

struct PathsTextOptions {
  PathsView view = PathsView::kSource;  // Assembly all the same, where there are no lines.
  size_t most_paths = 0;
  std::function<std::string(const std::string& path)> read_source;  // Gives "" if it cannot.
};

// What is not exact about one function's counts.
std::vector<std::string> NotesOnPaths(const FunctionPaths& function);

std::string PathsAsText(const Profile& profile, const PathsTextOptions& options,
                        const TextStyle& style);
Json PathsAsJson(const Profile& profile, size_t most_paths);
// For Graphviz.
std::string PathsAsDot(const Profile& profile);

}  // namespace tracer
