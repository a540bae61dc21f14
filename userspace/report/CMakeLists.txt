tracer_library(report
  SOURCES csv_report.cc dump.cc json_report.cc json_text.cc labels.cc notes.cc rows.cc table.cc
          text_report.cc
  DEPENDS tracer_binary tracer_profile nlohmann_json::nlohmann_json)
