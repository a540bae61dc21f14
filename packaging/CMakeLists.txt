include(GNUInstallDirs)

# The commands describe themselves, so the man page cannot fall behind --help.
add_custom_command(
  OUTPUT tracer.1.gz
  COMMAND tracer __manual > commands.roff
  COMMAND sed -e "/^@COMMANDS@$/r commands.roff" -e "/^@COMMANDS@$/d"
          ${CMAKE_CURRENT_SOURCE_DIR}/tracer.1.in > tracer.1
  COMMAND gzip -9 --no-name --force tracer.1
  DEPENDS tracer tracer.1.in
  VERBATIM)
add_custom_target(manual ALL DEPENDS tracer.1.gz)

install(TARGETS tracer)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tracer.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES tracer.bash RENAME tracer
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Debian's zsh looks in one folder under /usr, and in the other under /usr/local.
install(FILES _tracer DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES _tracer DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ../README.md TYPE DOC)
install(FILES ../LICENSE RENAME copyright TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
# Where docs/file-format.md links to it.
install(FILES ../userspace/tracefile/trace.proto DESTINATION ${CMAKE_INSTALL_DOCDIR}/userspace/tracefile)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tracer authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "function tracer that uses eBPF")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Counts and times the functions of a program or a running service, with no\nrebuild, and finds regressions and quadratic code.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS git)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, libc6-dbg")
set(CPACK_STRIP_FILES ON)
include(CPack)
