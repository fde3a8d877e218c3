// Turns parsed text into graphs.
//
// An expression becomes nodes in the first graph that needs it. A function or a branch takes
// whatever its surroundings have already computed as further inputs.

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graft/ir/analysis.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "graft/relay/relay.h"
#include "lib/relay/binding.h"
#include "lib/relay/conventions.h"
#include "lib/relay/frame.h"
#include "lib/relay/nesting.h"
#include "lib/relay/op_tools.h"
#include "lib/relay/syntax.h"
#include "lib/relay/typing.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

using Kind = Expr::Kind;

struct Signature {
  std::string parameters;  // Their nesting.
  std::optional<NestedType> result;
  bool is_complete = false;
};

class Reader {
 public:
  Reader(const Program& program, Module& module, Bindings bindings)
      : module_(module),
        bindings_(std::move(bindings)),
        // Tuples of tuples, and nodes that several branches share, can make little text mean much.
        budget_((int64_t{1} << 20) + (4 * kMaxNesting * std::ssize(program.exprs))) {
    for (const Definition& definition : program.definitions) {
      if (!definition.fault.status.ok()) unreadable_[definition.function] = definition.fault;
    }
  }

  // Adds a `def` and all it reaches. If that fails, `Finish` removes what was added.
  Fault AddDefinition(const Expr& function) {
    if (closed_.contains(&function)) return {};
    const int first = module_.num_graphs();
    added_.clear();
    Graph nowhere(module_.registry());
    Frame frame = {nowhere};
    const absl::Status status = AddFunction(frame, function, {}).status();
    if (status.ok()) return {};
    for (int i = first; i < module_.num_graphs(); ++i) abandoned_.push_back({i});
    for (const Expr* added : added_) closed_.erase(added);
    return {status, fault_offset_};
  }

  GraphRef RefOf(const Expr& function) const { return closed_.at(&function); }
  absl::Status Finish() { return module_.RemoveGraphs(abandoned_); }

 private:
  absl::Status Fail(const Expr& expr, absl::Status status) {
    fault_offset_ = expr.offset;
    return status;
  }

  absl::Status Spend(const Expr& expr, size_t cost) {
    budget_ -= static_cast<int64_t>(cost);
    if (budget_ >= 0) return absl::OkStatus();
    return Fail(expr, Invalid("the program grows beyond the limit when its tuples and shared "
                              "expressions are written out"));
  }

  absl::StatusOr<Captures> FindCaptures(const Frame& frame, const Expr& owner) {
    Captures captures;
    if (owner.is_global) return captures;
    absl::flat_hash_set<const Expr*> seen = {&owner};
    absl::flat_hash_set<Value> captured;
    std::vector<const Expr*> pending;
    const auto visit_bodies = [&](const Expr& expr) {
      for (const Body& body : std::views::reverse(expr.bodies)) {
        pending.push_back(body.result);
        pending.insert(pending.end(), body.statements.rbegin(), body.statements.rend());
      }
    };
    visit_bodies(owner);
    while (!pending.empty()) {
      const Expr* expr = pending.back();
      pending.pop_back();
      GRAFT_RETURN_IF_ERROR(Spend(owner, 1));
      if (expr->kind == Kind::kConstant || expr->is_global || closed_.contains(expr)) continue;
      if (!seen.insert(expr).second) continue;
      const auto known = frame.items.find(expr);
      if (known == frame.items.end() || expr->kind == Kind::kTuple ||
          expr->kind == Kind::kProjection) {
        visit_bodies(*expr);
        pending.insert(pending.end(), expr->operands.rbegin(), expr->operands.rend());
        continue;
      }
      GRAFT_RETURN_IF_ERROR(Spend(owner, known->second.values.size()));
      captures.exprs.push_back(expr);
      for (const Value value : known->second.values) {
        if (captured.insert(value).second) captures.values.push_back(value);
      }
    }
    return captures;
  }

  // NOLINTBEGIN(misc-no-recursion): `AddBody` bounds how deep graphs nest.
  absl::StatusOr<NestedType> AddBody(Frame& frame, const Expr& owner, const Body& body) {
    if (depth_ == kMaxNesting) {
      return Fail(owner, Invalid("functions and branches nest beyond the limit of ", kMaxNesting));
    }
    ++depth_;
    absl::Status status;
    for (const Expr* statement : body.statements) {
      if (status.ok()) status = Require(frame, *statement);
    }
    if (status.ok()) status = Require(frame, *body.result);
    --depth_;
    GRAFT_RETURN_IF_ERROR(status);
    const Item& result = frame.items.at(body.result);
    for (const Value value : result.values) frame.graph.AddOutput(Output{value});
    if (result.nesting != LeafOrTuple(result.values.size())) {
      frame.graph.attrs().Set(kOutputNesting, result.nesting);
    }
    return TypeOf(result);
  }

  // Parameters without a type take those of `arguments`, the first that the function is given.
  absl::StatusOr<Item> AddFunction(Frame& outer, const Expr& function,
                                   std::span<const Expr* const> arguments) {
    if (const auto found = unreadable_.find(&function); found != unreadable_.end()) {
      fault_offset_ = found->second.offset;
      return found->second.status;
    }
    if (function.bodies.empty())
      return Fail(function, Invalid("@", function.name, " is not defined"));
    GRAFT_ASSIGN_OR_RETURN(const Captures captures, FindCaptures(outer, function));
    const GraphRef ref = {module_.num_graphs()};
    Frame frame = {module_.AddGraph(std::string(function.name))};
    frame.graph.attrs() = function.attrs;
    if (function.is_global && ref.index != 0) frame.graph.attrs().Set(kGlobalAttr, true);

    std::string parameters = "(";
    for (size_t i = 0; i < function.operands.size(); ++i) {
      const Expr* parameter = function.operands[i];
      if (const auto bound = bindings_.find(parameter); bound != bindings_.end()) {
        frame.items[parameter] = AddConstant(frame.graph, *parameter, bound->second);
        continue;
      }
      NestedType type = {std::string(kLeaf), {Type()}};
      if (i < arguments.size()) type = TypeOf(outer.items.at(arguments[i]));
      if (parameter->type) type = *parameter->type;
      GRAFT_RETURN_IF_ERROR(
          Spend(*parameter,
                type.nesting.size() *
                    (type.nesting == FlatTuple(type.leaves.size()) ? 1 : type.leaves.size())));
      frame.items[parameter] = AddParameter(frame.graph, *parameter, type);
      parameters += type.nesting;
    }
    const std::string inputs = Cat(parameters, std::string(captures.values.size(), '_'), ")");
    const Values imported = Import(outer, captures, frame);
    if (inputs != FlatTuple(frame.graph.num_inputs()))
      frame.graph.attrs().Set(kInputNesting, inputs);

    signatures_[ref.index] = {parameters + ")", function.type};
    if (captures.values.empty()) {
      closed_[&function] = ref;
      added_.push_back(&function);
    } else {
      frame.items[&function] = {.values = imported, .function = ref};
    }
    GRAFT_ASSIGN_OR_RETURN(NestedType result, AddBody(frame, function, function.bodies[0]));
    signatures_[ref.index].result = Completed(std::move(result), function.type);
    signatures_[ref.index].is_complete = true;
    return Item{.values = captures.values, .function = ref};
  }

  absl::StatusOr<Item> Callee(Frame& frame, const Expr& call) {
    const Expr* function = call.operands[0];
    if (function->kind != Kind::kFunction) {
      return Fail(call, Unimplemented("functions as values are not supported"));
    }
    if (closed_.contains(function)) return Item{.function = closed_[function]};
    if (frame.items.contains(function)) return frame.items[function];
    GRAFT_ASSIGN_OR_RETURN(Item callee, AddFunction(frame, *function, Arguments(call)));
    return frame.items[function] = std::move(callee);
  }

  absl::StatusOr<Item> AddCall(Frame& frame, const Expr& call) {
    GRAFT_ASSIGN_OR_RETURN(const Item callee, Callee(frame, call));
    const Signature& signature = signatures_[callee.function.index];
    Graph& graph = module_.graph(callee.function.index);
    if (!signature.result) {
      return Fail(call, Unimplemented("a recursive function must state its result type"));
    }
    // Only a `def` can name itself wherever it is printed.
    if (!signature.is_complete && callee.function.index != 0) graph.attrs().Set(kGlobalAttr, true);
    Item arguments = Join(frame, Arguments(call));
    if (arguments.nesting != signature.parameters) {
      return Fail(call, Invalid("the arguments do not fit the function's parameters"));
    }
    for (int i = 0; i < std::ssize(arguments.values); ++i) {
      const Value input = graph.input(i);
      if (Unify(input.type(), arguments.values[i].type())) continue;
      return Fail(call, Invalid(Label(input), " is ", ToString(input.type()), ", but is given ",
                                ToString(arguments.values[i].type())));
    }
    arguments.values.insert(arguments.values.end(), callee.values.begin(), callee.values.end());
    return AddNode(frame, call, kCallOp, arguments.values,
                   call.attrs.With({{kCallee, callee.function}}),
                   Completed(*signature.result, call.type));
  }

  absl::StatusOr<Item> AddIf(Frame& frame, const Expr& expr) {
    Item operands = frame.items.at(expr.operands[0]);
    if (operands.nesting != kLeaf || !Unify(operands.values[0].type(), Type(DType::kBool, {}))) {
      return Fail(expr, Invalid("the condition is not a scalar of type bool"));
    }
    GRAFT_ASSIGN_OR_RETURN(const Captures captures, FindCaptures(frame, expr));
    operands.values.insert(operands.values.end(), captures.values.begin(), captures.values.end());
    Attrs attrs;
    std::vector<NestedType> types;
    for (const char* key : {kThenBranch, kElseBranch}) {
      attrs.Set(key, GraphRef{module_.num_graphs()});
      Frame branch = {module_.AddGraph()};
      Import(frame, captures, branch);
      GRAFT_ASSIGN_OR_RETURN(NestedType type, AddBody(branch, expr, expr.bodies[types.size()]));
      types.push_back(std::move(type));
    }
    bool agree = types[0].nesting == types[1].nesting;
    for (size_t i = 0; agree && i < types[0].leaves.size(); ++i) {
      const std::optional<Type> either = EitherType(types[0].leaves[i], types[1].leaves[i]);
      agree = either.has_value();
      types[0].leaves[i] = either.value_or(Type());
    }
    if (!agree) return Fail(expr, Invalid("the branches give different types"));
    return AddNode(frame, expr, kIfOp, operands.values, attrs, Completed(types[0], expr.type));
  }

  absl::StatusOr<Item> Add(Frame& frame, const Expr& expr) {
    switch (expr.kind) {
      case Kind::kParameter:
        return Fail(expr, Invalid("%", expr.name, " is used outside its function"));
      case Kind::kFunction:
        return Fail(expr, Unimplemented("functions as values are not supported"));
      case Kind::kConstant:
        return AddConstant(frame.graph, expr, expr.tensor);
      case Kind::kTuple:
        return Join(frame, expr.operands);
      case Kind::kProjection:
        return Project(frame.items.at(expr.operands[0]), expr);
      case Kind::kOperator:
        return AddOperator(frame, expr);
      case Kind::kCall:
        return AddCall(frame, expr);
      default:
        return AddIf(frame, expr);
    }
  }

  // Makes `root` known in the frame, after whatever it needs.
  absl::Status Require(Frame& frame, const Expr& root) {
    std::vector<const Expr*> pending = {&root};
    while (!pending.empty()) {
      const Expr& expr = *pending.back();
      if (frame.Knows(expr)) {
        pending.pop_back();
        continue;
      }
      const std::span<const Expr* const> arguments = Arguments(expr);
      std::copy_if(arguments.rbegin(), arguments.rend(), std::back_inserter(pending),
                   [&](const Expr* argument) {
                     const bool waits = argument->is_bare_integer && expr.kind == Kind::kOperator;
                     return !waits && !frame.Knows(*argument);
                   });
      if (pending.back() != &expr) continue;
      if (expr.kind == Kind::kOperator) AddBareIntegers(frame, expr);
      for (const Expr* argument : arguments) {
        const Item& item = frame.items.at(argument);
        if (expr.kind == Kind::kProjection && item.is_flat_tuple()) continue;
        GRAFT_RETURN_IF_ERROR(Spend(expr, item.nesting.size()));
      }
      GRAFT_ASSIGN_OR_RETURN(Item item, Add(frame, expr));
      GRAFT_RETURN_IF_ERROR(Spend(expr, item.nesting.size()));
      if (!Fits(item.nesting, item.values.size())) {
        return Fail(expr, Invalid("tuples nest beyond the limit of ", kMaxNesting));
      }
      frame.items[&expr] = std::move(item);
    }
    return absl::OkStatus();
  }
  // NOLINTEND(misc-no-recursion)

  absl::StatusOr<Item> Project(const Item& tuple, const Expr& expr) {
    if (tuple.nesting == kLeaf) {
      const bool is_untyped = tuple.values[0].type() == Type();
      return Fail(expr, Invalid(is_untyped ? "this tuple needs a type" : "this is not a tuple"));
    }
    if (tuple.is_flat_tuple() && expr.field < tuple.values.size()) {
      return Item{std::string(kLeaf), {tuple.values[expr.field]}};
    }
    const std::vector<Field> fields = FieldsOf(tuple.nesting);
    if (expr.field >= fields.size()) {
      return Fail(expr, Invalid("a tuple of ", fields.size(), " has no field ", expr.field));
    }
    const Field& field = fields[expr.field];
    const auto* first = tuple.values.begin() + field.first_leaf;
    return Item{std::string(field.nesting), Values(first, first + field.num_leaves)};
  }

  absl::StatusOr<Item> AddOperator(Frame& frame, const Expr& expr) {
    if (expr.op == kCallOp || expr.op == "input" || expr.op == "constant") {
      return Fail(expr, Invalid("no operator can be named ", expr.op));
    }
    const OpDef* op = module_.registry().Find(expr.op);
    const Item operands = Join(frame, expr.operands);
    Attrs attrs = expr.attrs;
    if (operands.nesting != UsualOperands(expr.op, operands.values.size())) {
      // The result of an unknown operator may be a tuple.
      const bool may_fit = operands.nesting == FlatTuple(1) && operands.values[0].type() == Type();
      if (op != nullptr && op->infer && !may_fit) {
        return Fail(expr,
                    Invalid(expr.op, ": a tuple stands for a tensor, or a tensor for a tuple"));
      }
      attrs.Set(kOperandNesting, operands.nesting);
    }
    const absl::StatusOr<NestedType> type = TypeOfCall(op, expr, operands.values, attrs);
    if (!type.ok()) return Fail(expr, Within(type.status(), expr.op));
    return AddNode(frame, expr, expr.op, operands.values, std::move(attrs), *type);
  }

  static Item AddNode(Frame& frame, const Expr& expr, std::string_view op, ValueSpan operands,
                      Attrs attrs, const NestedType& type) {
    if (type.nesting != UsualResults(op, type.leaves.size()))
      attrs.Set(kResultNesting, type.nesting);
    const Node node = frame.graph.AddNode(op, operands, attrs, type.leaves);
    if (!expr.span.empty()) frame.graph.SetSpan(node, expr.span);
    Item item = {type.nesting, node.results()};
    item.values.resize(type.leaves.size());  // If the graph refused the node, `Verify` says why.
    return item;
  }

  Module& module_;
  const Bindings bindings_;
  absl::flat_hash_map<const Expr*, Fault> unreadable_;
  // Functions that capture nothing serve every graph.
  absl::flat_hash_map<const Expr*, GraphRef> closed_;
  absl::flat_hash_map<int, Signature> signatures_;
  std::vector<const Expr*> added_;  // To `closed_`, for the current definition.
  std::vector<GraphRef> abandoned_;
  int64_t budget_;
  int depth_ = 0;
  size_t fault_offset_ = 0;
};

}  // namespace

absl::StatusOr<Module> Read(const Registry& registry, std::string_view text,
                            const ReadOptions& options) {
  if (registry.Find(kCallOp) == nullptr) return Invalid("the registry lacks Relay's operators");
  GRAFT_ASSIGN_OR_RETURN(Program program, Parse(text));
  if (program.definitions.empty()) return Invalid("the text defines no function");
  const auto named_main = std::ranges::find(program.definitions, "main",
                                            [](const Definition& d) { return d.function->name; });
  const bool has_main = named_main != program.definitions.end();
  const Expr& main = *(has_main ? *named_main : program.definitions[0]).function;
  absl::StatusOr<Bindings> bindings = options.params ? Bind(main, *options.params) : Bindings();
  if (!bindings.ok()) return Within(bindings.status(), "the parameter file");

  Module module(registry, std::string(kDialect));
  if (!program.kept_metadata.empty()) module.attrs().Set(kKeptMetadata, program.kept_metadata);
  Reader reader(program, module, *std::move(bindings));
  if (const Fault fault = reader.AddDefinition(main); !fault.status.ok()) return fault.In(text);
  const int reached = module.num_graphs();
  std::vector<Definition> left_out;
  for (const Definition& definition : program.definitions) {
    const Fault fault = reader.AddDefinition(*definition.function);
    if (!fault.status.ok() && !has_main) return fault.In(text);
    if (!fault.status.ok()) {
      left_out.push_back({definition.function, fault});
    } else if (const GraphRef ref = reader.RefOf(*definition.function); ref.index >= reached) {
      module.graph(ref.index).attrs().Set(kExportedAttr, true);
    }
  }
  GRAFT_RETURN_IF_ERROR(reader.Finish());
  GRAFT_RETURN_IF_ERROR(Verify(module));
  if (!left_out.empty() && options.warn) {
    options.warn(Cat("left out ", left_out.size(),
                     " function(s) that @main does not reach and "
                     "that cannot be read, such as @",
                     left_out[0].function->name, ": ", left_out[0].fault.In(text).message()));
  }
  return module;
}

}  // namespace graft::relay
