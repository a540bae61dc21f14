tracer_library(target
  SOURCES cgroups.cc child.cc code_copies.cc confinement.cc debugger.cc exec.cc hold.cc jit_map.cc
          launch.cc linked_libraries.cc mappings.cc module_biases.cc modules.cc output_file.cc
          proc.cc signals.cc user.cc
  DEPENDS tracer_binary PkgConfig::libseccomp Threads::Threads)
