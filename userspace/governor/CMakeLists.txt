tracer_library(governor
  SOURCES governor.cc
  DEPENDS tracer_base)
