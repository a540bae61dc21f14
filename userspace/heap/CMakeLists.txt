tracer_library(heap
  SOURCES byte_sampling.cc duplicates.cc leaks.cc ledger.cc masked_access.cc misuse.cc
          process_scan.cc resident_pages.cc roots.cc size_over_time.cc watched_process.cc
          watchpoints.cc
  DEPENDS tracer_code tracer_governor tracer_probes absl::btree)
