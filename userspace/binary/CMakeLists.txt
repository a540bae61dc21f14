tracer_library(binary
  SOURCES demangle.cc elf_file.cc module.cc symbols.cc unwind_table.cc
  DEPENDS tracer_base PkgConfig::libdw ${IBERTY_LIBRARY})
