#include "history/git.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "os/child.h"

namespace tracer {

absl::StatusOr<std::string> Git::Run(std::vector<std::string> arguments,
                                     absl::string_view input) const {
  const std::string name = arguments[0];
  arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
  ASSIGN_OR_RETURN(ChildResult result, RunToEnd({.command = arguments}, input));
  if (result.exit_code == 0) return std::move(result.output);
  return absl::FailedPreconditionError(
      absl::StrCat("git ", name, " failed: ", result.errors.substr(0, result.errors.find('\n'))));
}

absl::StatusOr<std::vector<std::string>> Git::Lines(std::vector<std::string> arguments,
                                                    absl::string_view input) const {
  ASSIGN_OR_RETURN(const std::string output, Run(std::move(arguments), input));
  return std::vector<std::string>(absl::StrSplit(output, '\n', absl::SkipEmpty()));
}

absl::StatusOr<std::string> Git::OneLine(std::vector<std::string> arguments,
                                         absl::string_view input) const {
  ASSIGN_OR_RETURN(const std::string output, Run(std::move(arguments), input));
  return std::string(absl::StripTrailingAsciiWhitespace(output));
}

absl::StatusOr<Git> Git::Open() {
  Git git;
  const absl::Status status = git.Run({"rev-parse", "--git-dir"}).status();
  if (status.ok()) return git;
  return WithRemedy(status, "the history needs git, and a repository of yours around this folder");
}

absl::StatusOr<std::string> Git::CommitOf(const std::string& revision) const {
  absl::StatusOr<std::string> commit =
      OneLine({"rev-parse", "--verify", "--end-of-options", revision + "^{commit}"});
  if (commit.ok()) return commit;
  return absl::NotFoundError(
      absl::StrCat("'", revision, "' names no commit here; 'git log' lists them"));
}

absl::StatusOr<bool> Git::IsDirty() const {
  if (OneLine({"rev-parse", "--is-inside-work-tree"}).value_or("") != "true") return false;
  ASSIGN_OR_RETURN(const std::string changes,
                   Run({"status", "--porcelain", "--untracked-files=no"}));
  return !changes.empty();
}

bool Git::IsShallow() const {
  return OneLine({"rev-parse", "--is-shallow-repository"}).value_or("") == "true";
}

absl::StatusOr<std::vector<std::string>> Git::NearestFirst(
    const std::vector<std::string>& commits) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> lines,
                   Lines({"rev-list", "--parents", "--stdin"}, absl::StrJoin(commits, "\n")));
  absl::flat_hash_map<absl::string_view, absl::string_view> parents;
  for (const std::string& line : lines) {
    parents.insert(std::pair<absl::string_view, absl::string_view>(
        absl::StrSplit(line, absl::MaxSplits(' ', 1))));
  }
  std::vector<std::string> order = commits;
  absl::flat_hash_set<absl::string_view> seen(commits.begin(), commits.end());
  for (size_t next = 0; next < order.size(); ++next) {
    const auto found = parents.find(order[next]);
    if (found == parents.end()) continue;
    for (const absl::string_view parent : absl::StrSplit(found->second, ' ', absl::SkipEmpty())) {
      if (seen.insert(parent).second) order.emplace_back(parent);
    }
  }
  return order;
}

absl::StatusOr<std::vector<CommitInfo>> Git::Describe(
    const std::string& range, const std::vector<std::string>& wanted) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> lines,
                   Lines({"rev-list", "--topo-order", "--no-commit-header", "--format=%H %cs %s",
                          "--end-of-options", range, "--"}));
  const absl::flat_hash_set<std::string> ids(wanted.begin(), wanted.end());
  std::vector<CommitInfo> commits;
  for (const std::string& line : lines) {
    std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(' ', 2));
    fields.resize(3);
    if (ids.contains(fields[0]))
      commits.push_back({.id = fields[0], .date = fields[1], .subject = fields[2]});
  }
  return commits;
}

absl::StatusOr<std::map<std::string, std::string>> Git::Refs(const std::string& pattern) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> lines,
                   Lines({"for-each-ref", "--format=%(refname) %(objectname)", pattern}));
  std::map<std::string, std::string> refs;
  for (const std::string& line : lines) {
    refs.insert(std::pair<std::string, std::string>(absl::StrSplit(line, ' ')));
  }
  return refs;
}

absl::Status Git::SetRef(const std::string& name, const std::string& object) const {
  const absl::Status status = Run({"update-ref", name, object}).status();
  // Another writer may have had the lock, to write the same.
  return status.ok() || OneLine({"rev-parse", name}).value_or("") == object ? absl::OkStatus()
                                                                            : status;
}

absl::StatusOr<std::string> Git::WriteTree(const std::map<std::string, std::string>& files) const {
  std::string listing;
  for (const auto& [name, content] : files) {
    ASSIGN_OR_RETURN(const std::string blob, OneLine({"hash-object", "-w", "--stdin"}, content));
    absl::StrAppend(&listing, "100644 blob ", blob, "\t", name, "\n");
  }
  return OneLine({"mktree"}, listing);
}

absl::StatusOr<std::string> Git::ReadFileOfTree(const std::string& tree,
                                                const std::string& name) const {
  return Run({"cat-file", "blob", absl::StrCat(tree, ":", name)});
}

}  // namespace tracer
