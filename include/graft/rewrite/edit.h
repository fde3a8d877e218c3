// An edit: changes to one graph that are staged first, and then committed all or not at all.
//
// While an edit is staged the graph reads as before. New nodes can be read at once, but do not yet
// appear among the users of their operands. A wrong call gives a null handle and makes the commit
// fail with its cause, so a callback need not check each step.
//
// A commit checks types, refuses cycles, keeps effects in their order, rewires uses, and erases
// what the edit made dead. It costs in proportion to the edit. It folds nothing. New nodes go where
// the root of the match is, or earlier if their users need that; those that nothing uses are
// dropped unless they have effects.

#ifndef GRAFT_REWRITE_EDIT_H_
#define GRAFT_REWRITE_EDIT_H_

#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "graft/ir/attr.h"
#include "graft/ir/graph.h"
#include "graft/ir/node.h"
#include "graft/ir/tensor.h"
#include "graft/ir/type.h"
#include "graft/rewrite/context.h"
#include "graft/rewrite/outcome.h"

#pragma GCC visibility push(default)
namespace graft {

namespace internal {
struct Draft;
}  // namespace internal

class Edit {
 public:
  explicit Edit(internal::Draft& draft) : draft_(draft) {}  // Internal.
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;

  const Graph& graph() const;
  Context& context() const;
  // The first wrong call so far. A callback that expects one may look, and decline.
  const absl::Status& status() const;
  // Makes the rule decline, whatever its callback goes on to stage or answer. A helper can so give
  // up and return a null handle. The status is then kCancelled, unless it was an error already.
  void Abandon(std::string_view reason);

  // Creating.

  ConstantValue Constant(Tensor tensor);
  // Infers the result types. What cannot be inferred, such as quantization, is taken from the value
  // that a result replaces.
  Node Op(std::string_view name, ValueSpan operands, const Attrs& attrs = {});
  // States the result types, which must agree with what is inferred.
  Node Op(std::string_view name, ValueSpan operands, const Attrs& attrs, const Type& result);
  Node Op(std::string_view name, ValueSpan operands, const Attrs& attrs,
          std::span<const Type> results);
  // The same operator on other operands, with `changes` applied to its attributes. Shapes are
  // inferred again; quantization stays, unless the operator takes it from an operand.
  Node Clone(Node node, ValueSpan operands, const Attrs& changes = {});
  Node Clone(Node node, ValueSpan operands, const Attrs& changes, std::span<const Type> results);

  // Replacing. These return `Accept()`, so that a callback can end with one.

  // Redirects the uses that `old` had before this edit, graph outputs included; new nodes that use
  // `old` keep it. The types must be equal, except that either shape may be more precise.
  // A new value inherits the name of the one that it replaces.
  Outcome Replace(Value old, Value replacement);
  // Replaces each result, and erases the node even if it has effects, unless new nodes use it.
  // The replacement of an unused result may be null.
  Outcome Replace(Node old, Value replacement);
  Outcome Replace(Node old, ValueSpan replacements);
  // A node replaces another result by result.
  Outcome Replace(Node old, Node replacement);
  // Any of these, accepting with an exactness of its own.
  template <typename Old, typename Replacement = ValueSpan>
  Outcome Replace(const Old& old, const Replacement& replacement, Exactness exactness) {
    Replace(old, replacement);
    return Accept(exactness);
  }
  // Nothing that survives the edit may use the node.
  Outcome Erase(Node node);

  // Changing in place. The node's type rule must still agree with its results afterwards.

  // A null value makes the operand absent. To change the number of operands, clone the node.
  void SetOperand(Node node, int index, Value value);
  void SetAttr(Node node, std::string_view key, Attr value);
  // A string that was set shortly before is not copied again.
  template <typename Text>
    requires std::convertible_to<Text, std::string_view>
  void SetAttr(Node node, std::string_view key, const Text& text) {
    SetText(node, key, text);
  }
  // A shape may gain or lose precision freely. For any other change, the same edit must change,
  // retype or replace each user of the value. A constant cannot be retyped; make a new one.
  void SetType(Value value, const Type& type);
  void SetName(Value value, std::string_view name);
  void SetAnnotations(Value value, const Attrs& annotations);

  // Changing the interface. Indices are those from before the edit. Callers are not updated.

  Value AddInput(const Type& type, std::string_view name);
  // Nothing that survives the edit may use the input.
  void RemoveInput(Value input);
  // The new input takes the old one's position, name and annotations, and may have any type.
  // Nothing that survives the edit may use the old one.
  Value ReplaceInput(Value input, const Type& type);
  void AddOutput(const Output& output);
  // The output keeps its name, and may change its type.
  void SetOutput(int index, Value value);
  void RemoveOutput(int index);

  // Other graphs.

  // Adds a graph to the module. Edits that do so must not run on several threads at once.
  GraphRef AddGraph(std::unique_ptr<Graph> graph);
  // Copies the nodes of `callee`, with `operands` for its inputs, and gives its outputs.
  Values Inline(const Graph& callee, ValueSpan operands);

  internal::Draft& draft() const { return draft_; }  // Internal.

 private:
  void SetText(Node node, std::string_view key, std::string_view text);

  internal::Draft& draft_;
};

// `HasEffects` of analysis.h, which looks into each graph only once in a run.
bool HasEffects(const Edit& edit, Node node);

// Stages and commits one edit outside any rule. New nodes go last, or earlier if their users need
// that. If `stage` declines, the graph stays as it is and the status is OK.
absl::Status ApplyEdit(Graph& graph, const std::function<Outcome(Edit&)>& stage);

// Makes the operators run in this order, as one commit. It must list each of them once, after its
// operands, and keep those with effects in their order. Not for use within a callback.
absl::Status Reorder(Graph& graph, std::span<const Node> operators);

}  // namespace graft
#pragma GCC visibility pop

#endif  // GRAFT_REWRITE_EDIT_H_
