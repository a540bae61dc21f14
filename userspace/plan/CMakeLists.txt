tracer_library(plan
  SOURCES planner.cc selection.cc tail_calls.cc unmatched.cc uretprobe_safety.cc
  DEPENDS tracer_code)
