tracer_library(plan
  SOURCES argument_rules.cc callees.cc fitting.cc out_of_reach.cc patch_planner.cc patch_safety.cc
          planner.cc process_traits.cc selection.cc static_graph.cc tail_calls.cc thinning.cc
          unmatched.cc uretprobe_safety.cc watching.cc
  DEPENDS tracer_patch tracer_profile)
