// Each process under its parent.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "report/details.h"
#include "report/tree_guides.h"

namespace tracer {
namespace {

struct ProcessNode {
  ProcessRun run;
  uint64_t wall_ns = 0;
  uint64_t total_cpu_ns = 0;  // With that of its descendants.
  std::optional<size_t> parent;
  std::vector<size_t> children;
};

// One for each process, whatever files it was in.
std::vector<ProcessNode> LinkProcesses(const Profile& profile) {
  std::map<uint64_t, ProcessNode> by_id;
  for (const ProcessRun& part : profile.processes) {
    const auto [entry, is_new] = by_id.try_emplace(part.id, ProcessNode{part});
    ProcessRun& run = entry->second.run;
    entry->second.wall_ns += Minus(part.end_ns, part.start_ns);
    if (is_new) continue;
    run.start_ns = std::min(run.start_ns, part.start_ns);
    run.cpu_ns += part.cpu_ns;
    run.has_exited |= part.has_exited;
    if (part.end_ns > run.end_ns && !part.command.empty()) run.command = part.command;
  }
  std::vector<ProcessNode> nodes;
  absl::flat_hash_map<uint64_t, size_t> indexes;
  for (auto& [id, node] : by_id) {
    indexes[id] = nodes.size();
    nodes.push_back(std::move(node));
  }
  for (ProcessNode& node : nodes) {
    const auto parent = indexes.find(node.run.parent_id);
    if (parent != indexes.end()) node.parent = parent->second;
  }
  return nodes;
}

struct ListedProcess {
  size_t node = 0;
  int level = 0;
};

// Depth first, and so without any that a damaged file makes its own ancestor.
std::vector<ListedProcess> ListProcesses(std::vector<ProcessNode>& nodes) {
  std::vector<ListedProcess> pending;
  for (size_t index = nodes.size(); index-- > 0;) {
    const std::optional<size_t> parent = nodes[index].parent;
    parent ? nodes[*parent].children.push_back(index) : pending.push_back({index});
  }
  std::vector<ListedProcess> listed;
  while (!pending.empty()) {
    const ListedProcess next = listed.emplace_back(pending.back());
    pending.pop_back();
    for (const size_t child : nodes[next.node].children) pending.push_back({child, next.level + 1});
  }
  for (auto one = listed.rbegin(); one != listed.rend(); ++one) {
    ProcessNode& node = nodes[one->node];
    node.total_cpu_ns += node.run.cpu_ns;
    if (node.parent) nodes[*node.parent].total_cpu_ns += node.total_cpu_ns;
  }
  return listed;
}

// No process outweighs its parent, so they still form a tree.
void KeepBusiest(const std::vector<ProcessNode>& nodes, size_t limit,
                 std::vector<ListedProcess>& listed) {
  std::vector<ListedProcess> ranked = listed;
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const ListedProcess& one) { return nodes[one.node].total_cpu_ns; });
  std::vector<bool> is_kept(nodes.size());
  for (const ListedProcess& one : absl::MakeSpan(ranked).subspan(0, limit))
    is_kept[one.node] = true;
  std::erase_if(listed, [&](const ListedProcess& one) { return !is_kept[one.node]; });
}

// A program's folder would push its arguments out of sight.
std::string BriefCommand(const ProcessRun& run) {
  if (run.command.empty()) return run.name + " (forked)";
  std::vector<std::string> words = run.command;
  words[0] = std::string(FileName(words[0]));
  return ShellWords(words);
}

std::string NoteOnUnlisted(const Profile& profile) {
  if (profile.processes.empty())
    return "This trace lists no processes: it is from an older tracer, or was cut short.";
  const uint64_t unlisted = profile.run.unlisted_processes;
  if (unlisted == 0) return "";
  return absl::StrCat("Up to ", Counted(unlisted, "process"),
                      " are missing or lack their command, for want of room.");
}

}  // namespace

Details ProcessTree(const ReportRows& report, const TextStyle& style) {
  std::vector<ProcessNode> nodes = LinkProcesses(report.profile());
  std::vector<ListedProcess> listed = ListProcesses(nodes);
  const size_t all = listed.size();
  KeepBusiest(nodes, report.options().limit.value_or(all), listed);
  absl::flat_hash_map<std::optional<size_t>, size_t> last_children;
  for (const ListedProcess& one : listed) last_children[nodes[one.node].parent] = one.node;

  Details details{
      .legend = "CPU is a process's own, and With children adds that of all beneath it.",
      .json_member = "process_tree",
      .csv_columns = {"id", "parent_id", "pid", "parent_pid", "depth", "name", "command_line",
                      "start_ns", "wall_ns", "cpu_ns", "cpu_inclusive_ns", "exited", "quality"}};
  Table table({{"Start", false, 2},
               {"Wall"},
               {"CPU"},
               {"With children", false, 1},
               {"Pid", false, 3},
               {"Command", true}});
  TreeGuides guides(style);
  const RunInfo& whole = report.profile().run;
  const bool was_slowed = Matters(whole.overhead_ns, whole.duration_ns);
  if (was_slowed)
    details.legend += " Times include the cost of probes, which --probes none avoids.";
  for (const auto& [index, level] : listed) {
    const ProcessNode& node = nodes[index];
    const ProcessRun& run = node.run;
    const std::string command = run.command.empty() ? run.name : ShellWords(run.command);
    const bool began_earlier = whole.offset_ns > 0 && run.start_ns <= whole.offset_ns;
    const Quality quality =
        Combine(run.has_exited && !began_earlier ? Quality::kExact : Quality::kLowerBound,
                was_slowed ? Quality::kUpperBound : Quality::kExact);
    table.AddRow({FormatDuration(run.start_ns), details.marks.Show({node.wall_ns, quality}),
                  details.marks.Show({run.cpu_ns, quality}),
                  details.marks.Show({node.total_cpu_ns, quality}), absl::StrCat(run.pid),
                  absl::StrCat(guides.Before(level, last_children[node.parent] == index),
                               BriefCommand(run))});
    details.rows.push_back(
        {{"id", index},
         {"parent_id", OrNull(node.parent)},
         {"pid", run.pid},
         {"parent_pid", node.parent ? Json(nodes[*node.parent].run.pid) : Json()},
         {"depth", level + 1},
         {"name", run.name},
         {"command", run.command},
         {"command_line", command},
         {"start_ns", run.start_ns},
         {"wall_ns", node.wall_ns},
         {"cpu_ns", run.cpu_ns},
         {"cpu_inclusive_ns", node.total_cpu_ns},
         {"exited", run.has_exited},
         {"quality", std::string(NameOf(quality))}});
  }
  if (!listed.empty()) details.text = "\n" + table.Render(style);
  if (listed.size() < all)
    details.text += style.Paragraph("… and " + Counted(all - listed.size(), "more process"));
  if (const std::string note = NoteOnUnlisted(report.profile()); !note.empty())
    details.text += "\n" + style.Warning(style.Paragraph(note));
  return details;
}

}  // namespace tracer
