tracer_library(profile
  SOURCES call_tree.cc figures.cc histogram.cc merge.cc paths.cc profile.cc self_time.cc
          stack_tree.cc thread_filter.cc
  DEPENDS tracer_base)
