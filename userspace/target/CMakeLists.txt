tracer_library(target
  SOURCES launch.cc modules.cc output_file.cc signals.cc user.cc
  DEPENDS tracer_binary Threads::Threads)
