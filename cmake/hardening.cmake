# The program reads strangers' files as root. Checking builds stop at the first fault, and the usual
# one has Debian's defences.
if(TRACER_SANITIZERS)
  add_compile_options(-fsanitize=${TRACER_SANITIZERS} -fno-sanitize-recover=all -gline-tables-only)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-include${CMAKE_CURRENT_LIST_DIR}/abseil_as_built.h>)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TRACER_SANITIZERS} -fuse-ld=lld)
else()
  add_compile_options(-fstack-protector-strong)
  add_link_options(LINKER:-z,relro,-z,now)
  set(CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE} -D_FORTIFY_SOURCE=2")
endif()
