tracer_library(patch
  SOURCES borrowed_thread.cc entrances.cc heap_stubs.cc patch_chooser.cc stub_image.cc
          stub_routines.cc
  DEPENDS tracer_code)
