tracer_library(analysis
  SOURCES commit_series.cc comparison.cc interval_method.cc matching.cc outlier_method.cc paired_stacks.cc run_files.cc run_summary.cc settings.cc
          statistics.cc
  DEPENDS tracer_binary tracer_tracefile nlohmann_json::nlohmann_json Boost::headers)
