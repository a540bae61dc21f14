tracer_library(record
  SOURCES arming.cc batches.cc catalog.cc consumer.cc debugger_watch.cc follower.cc gap_tally.cc
          holds.cc journal.cc options.cc path_replay.cc recording.cc remap_watch.cc
          rotation.cc sample_names.cc scope.cc throttler.cc value_reader.cc
  DEPENDS tracer_governor tracer_probes tracer_target tracer_tracefile)
target_compile_definitions(tracer_record PUBLIC TRACER_VERSION="${PROJECT_VERSION}")
