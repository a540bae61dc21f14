tracer_library(governor
  SOURCES governor.cc trial.cc
  DEPENDS tracer_base)
