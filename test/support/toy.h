// A small dialect for the tests of the core, and short ways to write graphs and run rules in it.

#ifndef GRAFT_TEST_SUPPORT_TOY_H_
#define GRAFT_TEST_SUPPORT_TOY_H_

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "graft/graft.h"

namespace graft::test {

// Unary: neg, relu, tanh, leaky {alpha = 0.25}. Binary: add and mul, which commute, sub, div, conv.
// Also dense(x, w, optional b), concat(...), split with two results, cast, call, if, and load and
// store, which have effects.
const Registry& Toy();

// A module whose one graph has the inputs %x and %y and the constants %c1, %c2 and %c3, which are
// all f32[4], followed by `body`. More graphs may follow in `rest`.
Module Parse(std::string_view body, std::string_view rest = "");

// The outputs as nested calls: "add(neg(x), 2)". Constants print as their one value.
std::string Formula(const Graph& graph);
// The operators in order: "neg add".
std::string Operators(const Graph& graph);
// The value of that name.
Value Named(const Graph& graph, std::string_view name);

Tensor Splat(double value);

// It accepts every operator but these.
Target AllBut(const std::vector<std::string>& ops);

// Checks the graph after every commit.
absl::StatusOr<Report> Apply(Module& module, std::vector<Rule> rules, RewriteOptions options = {});

// Pure operators with fan-out, absent operands, several results and some dead code.
Module RandomModule(std::mt19937& random, int operators);

}  // namespace graft::test

#endif  // GRAFT_TEST_SUPPORT_TOY_H_
