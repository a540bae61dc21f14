tracer_library(profile
  SOURCES call_times.cc call_tree.cc context_times.cc figures.cc histogram.cc merge.cc paths.cc
          placed_samples.cc profile.cc quality.cc sample_fitting.cc stack_tree.cc thread_figures.cc
          thread_filter.cc
  DEPENDS tracer_base)
