tracer_library(probes
  SOURCES accounts.cc calibration.cc context_table.cc counters.cc features.cc gates.cc heap_events.cc
          hit_costs.cc link_holders.cc links.cc notices.cc open_calls.cc perf_events.cc phase.cc
          preempter.cc process_table.cc programs.cc records.cc ring.cc site_encoding.cc
          site_table.cc skipped_events.cc stack_records.cc stub_table.cc stubs.cc uprobes.cc
          value_layouts.cc wait_records.cc
  DEPENDS tracer_plan tracer_target tracer_unwind tracer_bpf Threads::Threads)
