tracer_proto_library(tracer_export_proto perfetto.proto pprof.proto)

# The page's files go into the program as text. Its modules become one script, in this order.
set(scripts common.js address.js controls.js names.js flame.js table.js chart.js profile_data.js
            profile_flame.js slow_calls.js function_panel.js call_tree.js profile.js comparison.js
            history.js trend.js heap.js main.js)
list(TRANSFORM scripts PREPEND page/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html page/page.css ${scripts})
file(READ page/page.html page_html)
file(READ page/page.css page_css)
foreach(script ${scripts})
  file(READ ${script} module)
  string(REGEX REPLACE "import {[^}]*} from \"[^\"]*\";\n" "" module "${module}")
  string(REPLACE "\nexport " "\n" module "${module}")
  string(APPEND page_script "${module}")
endforeach()
configure_file(page_files.cc.in page_files.cc @ONLY)

tracer_library(export
  SOURCES callgrind.cc chrome.cc flame_graph.cc html.cc perfetto.cc perun.cc pprof.cc
          profile_page.cc prometheus.cc timeline.cc ${CMAKE_CURRENT_BINARY_DIR}/page_files.cc
  DEPENDS tracer_report tracer_export_proto PkgConfig::libdeflate)
