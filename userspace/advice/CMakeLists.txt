tracer_library(advice
  SOURCES advice.cc inlining.cc memoizing.cc reordering.cc timed_program.cc
  DEPENDS tracer_code tracer_tracefile)
