tracer_library(advice
  SOURCES advice.cc advice_report.cc inlining.cc memoizing.cc reordering.cc timed_program.cc
  DEPENDS tracer_code tracer_report tracer_tracefile)
