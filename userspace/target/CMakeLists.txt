tracer_library(target
  SOURCES cgroups.cc child.cc exec.cc hold.cc launch.cc modules.cc output_file.cc proc.cc signals.cc user.cc
  DEPENDS tracer_binary Threads::Threads)
