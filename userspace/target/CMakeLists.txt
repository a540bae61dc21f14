tracer_library(target
  SOURCES cgroups.cc code_changes.cc code_copies.cc debugger.cc
          hold.cc jit_flags.cc jit_map.cc launch.cc linked_libraries.cc
          mappings.cc module_biases.cc modules.cc proc.cc remote_calls.cc stub_mappings.cc
  DEPENDS tracer_os tracer_patch)
