tracer_library(record
  SOURCES address_spaces.cc arming_options.cc consumer.cc debugger_watch.cc flight_recorder.cc
          follower.cc function_catalog.cc gap_tally.cc heap_armer.cc heap_findings.cc
          heap_recorder.cc holds.cc linker.cc options.cc paced_arming.cc
          passed_over_calls.cc patched_files.cc path_replay.cc probe_sets.cc process_armer.cc
          process_log.cc python_code.cc read_ahead.cc recording.cc recording_start.cc remap_watch.cc
          rotation.cc run_state.cc sample_names.cc scope.cc span_pairs.cc stack_reader.cc
          target_load.cc throttler.cc trace_output.cc value_reader.cc wait_joiner.cc
  DEPENDS tracer_governor tracer_heap tracer_probes tracer_target tracer_tracefile)
target_compile_definitions(tracer_record PUBLIC TRACER_VERSION="${PROJECT_VERSION}")
