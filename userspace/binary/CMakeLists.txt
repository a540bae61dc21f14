tracer_library(binary
  SOURCES debug_file.cc debug_info.cc demangle.cc elf_file.cc go_symbols.cc module.cc objects.cc
          rust_paths.cc split_files.cc split_unit.cc symbols.cc system_files.cc unwind_table.cc
          usdt.cc
  DEPENDS tracer_base tracer_x86 PkgConfig::libdeflate PkgConfig::libdw PkgConfig::liblzma
          PkgConfig::libzstd ${IBERTY_LIBRARY})
