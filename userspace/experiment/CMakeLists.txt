tracer_library(experiment
  SOURCES alternation.cc recorder.cc supervisor.cc variables.cc
  DEPENDS tracer_analysis tracer_target)
