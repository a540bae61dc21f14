tracer_library(governor
  SOURCES governor.cc pace.cc sample_rate.cc sparse_timing.cc trial.cc
  DEPENDS tracer_base)
