tracer_library(profile
  SOURCES call_times.cc call_tree.cc callers.cc context_times.cc figures.cc heap.cc
          heap_figures.cc histogram.cc merge.cc
          paths.cc placed_samples.cc profile.cc quality.cc sample_fitting.cc stack_joining.cc
          span_figures.cc stack_tree.cc stacks.cc thread_figures.cc thread_filter.cc waits.cc
  DEPENDS tracer_base)
