# Compiles SOURCE for BPF and wraps it in NAME.skel.h, which the library NAME provides.
function(add_bpf_skeleton name source)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/${name}.skel.h)
  set(flags -g -O2 -target bpf -mcpu=v3 -Wall $<$<BOOL:${TRACER_WERROR}>:-Werror>
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}/vmlinux)
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${CLANG} ${flags} -MD -MT ${skeleton} -MF ${object}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}.dwarf
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${object} ${object}.dwarf
    COMMAND ${BPFTOOL} gen skeleton ${object} name ${name} > ${skeleton}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMAND_EXPAND_LISTS)
  add_library(${name} INTERFACE ${skeleton})
  target_include_directories(${name} SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} INTERFACE PkgConfig::libbpf)
endfunction()

add_bpf_skeleton(tracer_bpf tracer.bpf.c)
