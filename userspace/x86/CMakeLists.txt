# Headers only.
add_library(tracer_x86 INTERFACE)
