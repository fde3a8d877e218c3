// Cutting a model at named values.

#ifndef GRAFT_REWRITE_SURGERY_H_
#define GRAFT_REWRITE_SURGERY_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graft/ir/module.h"

#pragma GCC visibility push(default)
namespace graft {

// Gives the first exported graph that has all these names just these inputs and outputs, in this
// order. Without inputs it keeps those that are still needed, and without outputs all that it has.
//
// What stays is what the outputs need, the operators that change the state which that uses, and
// those with effects that take and give nothing. If that needs an input which is not listed, the
// error names it and nothing changes. Graphs that lose their last caller are removed.
absl::Status Extract(Module& module, const std::vector<std::string>& inputs,
                     const std::vector<std::string>& outputs);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_SURGERY_H_
