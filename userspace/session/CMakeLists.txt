tracer_library(session
  SOURCES document.cc expectations.cc heap_expectations.cc
          loader.cc runner.cc services.cc session_report.cc
          step_reader.cc
  DEPENDS tracer_experiment tracer_plan tracer_report tomlplusplus::tomlplusplus)
