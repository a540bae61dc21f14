tracer_library(target
  SOURCES cgroups.cc child.cc confinement.cc exec.cc hold.cc launch.cc linked_libraries.cc modules.cc
          output_file.cc proc.cc signals.cc user.cc
  DEPENDS tracer_binary PkgConfig::libseccomp Threads::Threads)
