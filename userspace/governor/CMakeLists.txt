tracer_library(governor
  SOURCES governor.cc sample_rate.cc trial.cc
  DEPENDS tracer_base)
