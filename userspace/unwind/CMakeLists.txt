tracer_library(unwind
  SOURCES frame_rules.cc python_layout.cc python_objects.cc unwinder.cc
  DEPENDS tracer_binary)
