tracer_library(report
  SOURCES commit_report.cc comparison_report.cc csv_report.cc dump.cc json_report.cc labels.cc
          notes.cc rows.cc table.cc text_report.cc
  DEPENDS tracer_analysis)
