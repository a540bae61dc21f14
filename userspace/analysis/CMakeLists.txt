tracer_library(analysis
  SOURCES commit_series.cc comparison.cc growth.cc heap_comparison.cc
          interval_method.cc matching.cc order_method.cc
          outlier_method.cc paired_stacks.cc run_files.cc run_summary.cc settings.cc statistics.cc
          trend.cc trend_json.cc
  DEPENDS tracer_binary tracer_options tracer_tracefile Boost::headers)
