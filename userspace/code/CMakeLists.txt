tracer_library(code
  SOURCES allocators.cc
          branchless.cc call_graph.cc call_search.cc check_chains.cc effects.cc fingerprint.cc
          flow_graph.cc function_body.cc gate_sites.cc ifunc.cc instruction.cc jump_tables.cc
          path_sites.cc remap_sites.cc signature.cc sites.cc split_stack.cc stack_moves.cc
          stack_use.cc thunks.cc usdt_arguments.cc
  DEPENDS tracer_binary absl::node_hash_map ${ZYDIS_LIBRARY})
