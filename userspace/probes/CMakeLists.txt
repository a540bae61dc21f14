tracer_library(probes
  SOURCES calibration.cc features.cc hit_costs.cc link_holders.cc links.cc programs.cc ring.cc site_encoding.cc
  DEPENDS tracer_plan tracer_target tracer_bpf Threads::Threads)
