tracer_library(history
  SOURCES builds.cc git.cc history.cc
  DEPENDS tracer_analysis tracer_code tracer_os)
