// All of `graft::core`: graphs, patterns, the rewriter and passes.

#ifndef GRAFT_GRAFT_H_
#define GRAFT_GRAFT_H_

// IWYU pragma: begin_exports
#include "graft/ir/analysis.h"
#include "graft/ir/graph.h"
#include "graft/ir/limits.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "graft/pass/pass.h"
#include "graft/pass/pipeline.h"
#include "graft/pattern/matcher.h"
#include "graft/pattern/pattern.h"
#include "graft/rewrite/edit_log.h"
#include "graft/rewrite/legalize.h"
#include "graft/rewrite/partition.h"
#include "graft/rewrite/rewrite.h"
#include "graft/rewrite/surgery.h"
#include "graft/rewrite/target.h"
// IWYU pragma: end_exports

#endif  // GRAFT_GRAFT_H_
