graft_library(core
  SOURCES
    ir/analysis.cc
    ir/attr.cc
    ir/dot.cc
    ir/elements.cc
    ir/graph.cc
    ir/infer.cc
    ir/module.cc
    ir/node.cc
    ir/op.cc
    ir/parser.cc
    ir/printer.cc
    ir/scanner.cc
    ir/spelling.cc
    ir/storage.cc
    ir/tensor.cc
    ir/type.cc
    ir/verify.cc
    pass/pass.cc
    pass/pipeline.cc
    pattern/code.cc
    pattern/decision_tree.cc
    pattern/explain.cc
    pattern/match.cc
    pattern/matcher.cc
    pattern/pattern.cc
    pattern/predicates.cc
    pattern/print.cc
    pattern/program.cc
    pattern/region.cc
    pattern/search.cc
    rewrite/agenda.cc
    rewrite/backlog.cc
    rewrite/change.cc
    rewrite/commit.cc
    rewrite/commit_in_place.cc
    rewrite/context.cc
    rewrite/draft.cc
    rewrite/driver.cc
    rewrite/edit.cc
    rewrite/edit_create.cc
    rewrite/keeper.cc
    rewrite/order.cc
    rewrite/outcome.cc
    rewrite/partition.cc
    rewrite/rewrite.cc
    rewrite/rule_set.cc
    rewrite/signature.cc
    rewrite/target.cc
    rewrite/tracer.cc
    support/closest.cc
  PUBLIC absl::inlined_vector absl::status absl::statusor
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::hash absl::strings)
# Packing two ids into a vector register costs the rewriter more than it saves.
target_compile_options(graft_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

if(NOT GRAFT_CORE_ONLY)
  add_subdirectory(support)
  add_subdirectory(eval)
  add_subdirectory(relay)
  add_subdirectory(tflite)
  add_subdirectory(tool)
endif()
