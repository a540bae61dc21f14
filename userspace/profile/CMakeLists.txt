tracer_library(profile
  SOURCES call_tree.cc figures.cc histogram.cc profile.cc
  DEPENDS tracer_base)
