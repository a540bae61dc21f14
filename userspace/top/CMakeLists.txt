tracer_library(top
  SOURCES live_view.cc screen.cc snapshot.cc
  DEPENDS tracer_report PkgConfig::ncurses)
