// The rule kit: all that the built-in rules are made of. docs/rule-kit.md is its manual.

#ifndef GRAFT_MEANING_KIT_H_
#define GRAFT_MEANING_KIT_H_

// IWYU pragma: begin_exports
#include "graft/meaning/builders.h"
#include "graft/meaning/guards.h"
#include "graft/meaning/meanings.h"
#include "graft/meaning/stage.h"
#include "graft/meaning/syntax.h"
// IWYU pragma: end_exports

#endif  // GRAFT_MEANING_KIT_H_
