tracer_library(history
  SOURCES adding.cc builds.cc checking.cc git.cc history.cc
  DEPENDS tracer_analysis tracer_code tracer_os)
