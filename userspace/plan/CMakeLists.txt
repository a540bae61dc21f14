tracer_library(plan
  SOURCES callees.cc planner.cc selection.cc static_graph.cc tail_calls.cc thinning.cc
          unmatched.cc uretprobe_safety.cc
  DEPENDS tracer_code tracer_profile)
