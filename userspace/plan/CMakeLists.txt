tracer_library(plan
  SOURCES planner.cc selection.cc tail_calls.cc uretprobe_safety.cc
  DEPENDS tracer_code)
