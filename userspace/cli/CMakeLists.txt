tracer_library(cli
  SOURCES advise_command.cc command.cc compare_command.cc comparison_options.cc completion.cc
          console.cc diff_command.cc doctor_command.cc dump_command.cc export_command.cc
          heap_command.cc
          history_commands.cc list_command.cc manual.cc merge_command.cc parser.cc paths_command.cc
          record_command.cc recording_options.cc report_command.cc run_command.cc top_command.cc
          trace_arguments.cc trend_command.cc usdt_listing.cc
  DEPENDS tracer_advice tracer_export tracer_history tracer_record tracer_session tracer_top
          CLI11::CLI11)

add_executable(tracer main.cc)
target_link_libraries(tracer PRIVATE tracer_cli)
set_target_properties(tracer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
