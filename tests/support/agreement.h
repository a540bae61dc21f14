// What must hold between the figures of any profile.
#pragma once

#include <gtest/gtest.h>

#include <map>

#include "report/rows.h"

namespace tracer::test {

inline uint64_t Ns(const Time& time) { return time.ns.value_or(0); }

inline void ExpectAscending(std::initializer_list<uint64_t> times, const char* what,
                            const std::string& name) {
  EXPECT_TRUE(std::ranges::is_sorted(times))
      << what << " of " << name << ": " << testing::PrintToString(std::vector(times));
}

inline void ExpectOwnTimesAgree(const Figures& of, const std::string& name) {
  const uint64_t waiting_ns = of.waits.value_or(Pauses()).waiting_ns();
  ExpectAscending({waiting_ns, Ns(of.exclusive), Ns(of.inclusive)}, "waiting, exclusive, inclusive",
                  name);
  ExpectAscending({Ns(of.cpu), Ns(of.self), Ns(of.inclusive)}, "CPU, self, inclusive", name);
  ExpectAscending({of.inclusive_waits.waiting_ns(), Ns(of.inclusive)}, "all waiting, inclusive",
                  name);
}

inline void ExpectFunctionsAgree(const ReportRows& report) {
  for (FunctionId id = 0; id < report.profile().functions.size(); ++id) {
    const std::string& name = report.profile().functions[id].name;
    const FunctionFigures& of = report.Of(id);
    ExpectAscending({Ns(of.cpu), Ns(of.total_cpu), Ns(of.total)}, "CPU, with callees, total", name);
    if (report.profile().functions[id].unprobed) continue;
    ExpectOwnTimesAgree(of, name);
    ExpectAscending({Ns(of.self), Ns(of.total), Ns(of.inclusive)}, "self, total, inclusive", name);
    const Latencies calls = report.LatenciesOf(id).value_or(Latencies());
    ExpectAscending({Ns(calls.min), Ns(calls.p50), Ns(calls.p99), Ns(calls.max), Ns(of.inclusive)},
                    "latencies, inclusive", name);
  }
  for (const std::vector<ThreadFunction>& of_thread : report.figures().threads) {
    for (const auto& [id, of] : of_thread) ExpectOwnTimesAgree(of, "a thread");
  }
}

inline void ExpectCalleesWithinCallers(const ReportRows& report) {
  const Profile& profile = report.profile();
  const ProfileFigures& figures = report.figures();
  for (const Edge& edge : figures.edges) {
    ExpectAscending({Ns(edge.inclusive), Ns(figures.functions[edge.caller].inclusive)},
                    "edge, caller", profile.functions[edge.callee].name);
  }
  for (ContextId id = 0; id < profile.contexts.size(); ++id) {
    const Context& context = profile.contexts[id];
    const std::string& name = profile.functions[context.function].name;
    ExpectOwnTimesAgree(figures.contexts[id], name);
    if (context.parent >= id) continue;
    ExpectAscending(
        {Ns(figures.contexts[id].inclusive), Ns(figures.contexts[context.parent].inclusive)},
        "context, parent", name);
  }
  for (const auto& [context, function, cpu_ns] : figures.sampled) {
    if (context == kRootContext) continue;
    ExpectAscending({cpu_ns, Ns(figures.contexts[context].inclusive)}, "sampled callee, context",
                    profile.functions[profile.contexts[context].function].name);
    // A function that has probes would have been seen to recurse.
    if (function == kNoFunction || profile.functions[function].unprobed ||
        profile.functions[function].has_unseen_calls())
      continue;
    for (ContextId above = context; above < profile.contexts.size();
         above = profile.contexts[above].parent) {
      EXPECT_NE(profile.contexts[above].function, function) << "it is shown as its own callee";
    }
  }
}

inline void ExpectFlameGraphEqualsTable(const ReportRows& report) {
  const StackTree& tree = report.Stacks();
  std::map<FunctionId, uint64_t> self_ns;
  std::map<FunctionId, uint64_t> widths_ns;
  uint64_t all_ns = 0;
  for (const StackNode& node : tree) {
    uint32_t above = node.parent;
    while (above != StackNode::kNoParent && tree[above].function != node.function)
      above = tree[above].parent;
    self_ns[tree[HostOf(tree, &node - tree.data())].function] += node.self_ns;
    widths_ns[node.function] += above == StackNode::kNoParent ? node.total_ns : 0;
    all_ns += node.parent == StackNode::kNoParent ? node.total_ns : 0;
  }
  EXPECT_EQ(all_ns, report.figures().total_self_ns);
  for (FunctionId id = 0; id < report.profile().functions.size(); ++id) {
    EXPECT_EQ(self_ns[id], Ns(report.Of(id).self)) << report.profile().functions[id].name;
    EXPECT_EQ(widths_ns[id], Ns(report.Of(id).total)) << report.profile().functions[id].name;
  }
}

inline void ExpectFiguresAgree(const Profile& profile) {
  const ReportRows report(profile, {});
  ExpectFunctionsAgree(report);
  ExpectCalleesWithinCallers(report);
  ExpectFlameGraphEqualsTable(report);
}

}  // namespace tracer::test
