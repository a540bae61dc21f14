tracer_library(record
  SOURCES arming.cc catalog.cc consumer.cc follower.cc gatekeeper.cc open_calls.cc recording.cc
          sample_names.cc scope.cc throttler.cc
  DEPENDS tracer_governor tracer_probes tracer_target tracer_tracefile)
target_compile_definitions(tracer_record PUBLIC TRACER_VERSION="${PROJECT_VERSION}")
