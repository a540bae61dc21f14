tracer_library(os
  SOURCES child.cc confinement.cc exec.cc scratch_folder.cc shielded_call.cc signals.cc user.cc
          user_files.cc
  DEPENDS tracer_binary PkgConfig::libseccomp Threads::Threads)
