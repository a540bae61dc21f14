tracer_library(binary
  SOURCES debug_file.cc debug_info.cc demangle.cc elf_file.cc go_symbols.cc module.cc symbols.cc
          unwind_table.cc
  DEPENDS tracer_base PkgConfig::libdw PkgConfig::liblzma ${IBERTY_LIBRARY})
