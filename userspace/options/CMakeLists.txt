tracer_library(options
  SOURCES recording_table.cc
  DEPENDS tracer_base)
