tracer_library(target
  SOURCES cgroups.cc code_copies.cc debugger.cc hold.cc jit_map.cc launch.cc linked_libraries.cc
          mappings.cc module_biases.cc modules.cc proc.cc
  DEPENDS tracer_os)
