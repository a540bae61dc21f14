tracer_library(code
  SOURCES call_graph.cc call_search.cc fingerprint.cc function_body.cc gate_sites.cc ifunc.cc instruction.cc
          signature.cc sites.cc stack_moves.cc stack_use.cc
  DEPENDS tracer_binary absl::node_hash_map ${ZYDIS_LIBRARY})
