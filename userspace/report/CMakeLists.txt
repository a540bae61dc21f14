tracer_library(report
  SOURCES blocked_functions.cc call_insides.cc callers_view.cc commit_report.cc comparison_report.cc
          csv_report.cc dump.cc figured_tree.cc graph_view.cc heap_comparison_report.cc heap_json.cc
          heap_text.cc histogram_view.cc json_report.cc labels.cc notes.cc paths_data.cc
          paths_text.cc process_tree_view.cc rows.cc slow_calls.cc slowest_view.cc table.cc
          text_report.cc tree_view.cc trend_report.cc value_text.cc values_view.cc wait_groups.cc
          wait_text.cc waits_view.cc
  DEPENDS tracer_analysis)
