tracer_library(profile
  SOURCES call_tree.cc figures.cc histogram.cc profile.cc self_time.cc thread_filter.cc
  DEPENDS tracer_base)
