#include "lib/relay/expr_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "graft/ir/limits.h"
#include "lib/relay/conventions.h"
#include "lib/relay/spelling.h"
#include "lib/relay/terms.h"

namespace graft::relay {
namespace {

using Kind = Expr::Kind;

struct Infix {
  std::string_view symbol;
  std::string_view op;
  int precedence;
};
constexpr auto kInfixes = std::to_array<Infix>({
    {"*", "multiply", 4},
    {"/", "divide", 4},
    {"+", "add", 3},
    {"-", "subtract", 3},
    {"<", "less", 2},
    {"<=", "less_equal", 2},
    {">", "greater", 2},
    {">=", "greater_equal", 2},
    {"==", "equal", 1},
    {"!=", "not_equal", 1},
});

void Annotate(Expr& expr, Remarks remarks) {
  if (!expr.type) expr.type = std::move(remarks.type);
  if (expr.span.empty()) expr.span = std::move(remarks.span);
}

// The size of the name in the token `%name`, `%name:` or `%name:float32`.
size_t DeclaredSize(std::string_view token) {
  while (token.ends_with(';')) token.remove_suffix(1);
  const size_t colon = token.rfind(':');
  if (colon == std::string_view::npos) return token.size();
  const std::string_view rest = token.substr(colon + 1);
  const bool starts_type = rest.empty() || rest == "Tensor[" || ParseElementType(rest);
  return starts_type ? colon : token.size();
}

}  // namespace

Expr* ExprParser::New(Kind kind) {
  Expr& expr = exprs_.emplace_back();
  expr.kind = kind;
  expr.offset = cursor_.offset();
  return &expr;
}

Expr* ExprParser::Fail(absl::Status status) {
  cursor_.Fail(std::move(status));
  return New(Kind::kTuple);
}

Expr* ExprParser::Global(std::string_view name) {
  Expr*& function = globals_[name];
  if (function == nullptr) {
    function = New(Kind::kFunction);
    function->name = name;
    function->is_global = true;
  }
  return function;
}

void ExprParser::BeginDefinition() {
  ++definition_;
  scope_ = {};
  free_variables_.clear();
}

void ExprParser::ParseDefinition(Expr& function) {
  BeginDefinition();
  ParseFunction(function);
  std::ranges::copy(free_variables_, std::back_inserter(function.operands));
  if (!cursor_.ok()) function.bodies.clear();
}

Expr* ExprParser::ParseBare() {
  BeginDefinition();
  Expr* main = New(Kind::kFunction);
  main->bodies = {ParseBody()};
  if (const Expr* result = main->bodies[0].result; result->kind == Kind::kFunction) *main = *result;
  main->name = "main";
  main->is_global = true;
  std::ranges::copy(free_variables_, std::back_inserter(main->operands));
  return main;
}

std::string_view ExprParser::ParseDeclaredName() {
  if (cursor_.kind() != TokenKind::kLocal) {
    cursor_.FailExpecting("a variable");
    return {};
  }
  const std::string_view name = cursor_.token().substr(1, DeclaredSize(cursor_.token()) - 1);
  if (name.empty() || name.size() > Scope::kMaxNameSize) {
    cursor_.Fail(Invalid("a name must have 1 to ", Scope::kMaxNameSize, " characters"));
    return {};
  }
  cursor_.AdvanceBy(name.size() + 1);
  return name;
}

Expr* ExprParser::ParseParameter() {
  Expr* parameter = New(Kind::kParameter);
  parameter->name = ParseDeclaredName();
  if (cursor_.Take("{")) {
    cursor_.List("}", [&] { ParseAttribute(cursor_, metadata_, parameter->attrs); });
  }
  if (cursor_.Take(":")) parameter->type = ParseType(cursor_);
  Annotate(*parameter, ParseRemarks(cursor_, false));
  return parameter;
}

void ExprParser::AddStatement(const Expr* expr) {
  if (expr->kind == Kind::kOperator || expr->kind == Kind::kCall || expr->kind == Kind::kIf) {
    body_->statements.push_back(expr);
  }
}

// NOLINTBEGIN(misc-no-recursion): `Cursor::Level` bounds the depth.
void ExprParser::ParseFunction(Expr& function) {
  const Cursor::Level level(cursor_);
  if (cursor_.at("[") || cursor_.at("<")) {
    return cursor_.Fail(Unimplemented("generic functions are not supported"));
  }
  const size_t mark = scope_.mark();
  cursor_.Expect("(");
  cursor_.List(")", [&] {
    if (AtAttribute(cursor_)) return ParseAttribute(cursor_, metadata_, function.attrs);
    Expr* parameter = ParseParameter();
    scope_.Declare(parameter->name, parameter);
    function.operands.push_back(parameter);
  });
  if (cursor_.Take("->")) function.type = ParseType(cursor_);
  function.bodies = {ParseBracedBody()};
  scope_.Leave(mark);
}

Body ExprParser::ParseBracedBody() {
  cursor_.Expect("{");
  Body body = ParseBody();
  cursor_.Expect("}");
  return body;
}

Body ExprParser::ParseBody() {
  Body body;
  Body* outer = std::exchange(body_, &body);
  body.result = ParseStatements();
  body_ = outer;
  return body;
}

Expr* ExprParser::ParseStatements() {
  const size_t mark = scope_.mark();
  while (true) {
    if (cursor_.kind() == TokenKind::kNode && cursor_.Peek().text == "=") {
      ParseNodeStatement();
    } else if (cursor_.Take("let")) {
      ParseLet();
    } else if (cursor_.Take("free_var")) {
      Expr* variable = ParseParameter();
      scope_.DeclareFree(variable->name, variable);
      free_variables_.push_back(variable);
      cursor_.Take(";");
    } else {
      break;
    }
  }
  Expr* result = ParseExpr();
  scope_.Leave(mark);
  return result;
}

void ExprParser::ParseNodeStatement() {
  const std::string_view name = cursor_.token();
  const size_t offset = cursor_.offset();
  cursor_.Advance();
  cursor_.Expect("=");
  Expr* expr = ParseExpr();
  cursor_.Expect(";");
  if (std::exchange(nodes_[name], {expr, definition_}).definition == definition_) {
    cursor_.Fail(Invalid(name, " is defined twice"), offset);
  }
  AddStatement(expr);
}

void ExprParser::ParseLet() {
  const std::string_view name = ParseDeclaredName();
  std::optional<NestedType> type;
  if (cursor_.Take("{")) cursor_.List("}", [&] { ParseVerbatim(cursor_); });
  if (cursor_.Take(":")) {
    if (!cursor_.at("fn")) type = ParseType(cursor_);
    // The type of a function, which the function repeats.
    while (!cursor_.at("=") && !cursor_.at_end()) cursor_.Advance();
  }
  cursor_.Expect("=");
  Expr* expr = nullptr;
  if (cursor_.at("fn")) {
    expr = New(Kind::kFunction);
    scope_.Declare(name, expr);  // It may call itself.
    cursor_.Advance();
    ParseFunction(*expr);
  } else {
    expr = ParseExpr();
    scope_.Declare(name, expr);
    if (expr->kind != Kind::kFunction) Annotate(*expr, {std::move(type)});
  }
  cursor_.Expect(";");
  if (expr->name.empty()) expr->name = name;
  AddStatement(expr);
}

Expr* ExprParser::ParseExpr(int min_precedence) {
  Expr* left = ParsePostfix();
  while (cursor_.kind() == TokenKind::kSymbol) {
    const auto* infix = std::ranges::find(kInfixes, cursor_.token(), &Infix::symbol);
    if (infix == kInfixes.end() || infix->precedence < min_precedence) break;
    Expr* call = New(Kind::kOperator);
    call->op = infix->op;
    cursor_.Advance();
    call->operands = {left, ParseExpr(infix->precedence + 1)};
    left = call;
  }
  return left;
}

Expr* ExprParser::ParsePostfix() {
  const Cursor::Level level(cursor_);
  const size_t offset = cursor_.offset();
  Expr* expr = ParsePrimary();
  for (int steps = 0;; ++steps) {
    if (steps > kMaxNesting) return Fail(Invalid("tuples nest beyond the limit of ", kMaxNesting));
    if (cursor_.at(".")) {
      expr = ParseProjection(expr);
    } else if (cursor_.at("(")) {
      Expr* call = New(Kind::kCall);
      call->offset = offset;
      call->operands = {expr};
      ParseArguments(*call);
      expr = call;
    } else if (cursor_.at("^") || cursor_.at(":=")) {
      return Fail(Unimplemented("references are not supported"));
    } else {
      return expr;
    }
  }
}

Expr* ExprParser::ParsePrimary() {
  if (AtLiteral(cursor_) || cursor_.at("meta")) return ParseConstant();
  switch (cursor_.kind()) {
    case TokenKind::kWord:
      return ParseWord();
    case TokenKind::kNode:
    case TokenKind::kLocal:
    case TokenKind::kGlobal:
      return ParseReference();
    default:
      break;
  }
  if (cursor_.at("(")) return ParseParentheses();
  if (cursor_.Take("{")) {
    Expr* result = ParseStatements();
    cursor_.Expect("}");
    return result;
  }
  Expr* call = New(Kind::kOperator);
  if (cursor_.Take("-")) {
    call->op = "negative";
    call->operands = {ParsePostfix()};
  } else {
    cursor_.FailExpecting("an expression");
  }
  return call;
}

Expr* ExprParser::ParseWord() {
  const std::string_view word = cursor_.token();
  if (word == "if") return ParseIf();
  if (word == "fn") {
    Expr* function = New(Kind::kFunction);
    cursor_.Advance();
    ParseFunction(*function);
    return function;
  }
  if (word == "match") return Fail(Unimplemented("match is not supported"));
  if (word == "ref" || word == "ref_read" || word == "ref_write") {
    return Fail(Unimplemented("references are not supported"));
  }
  // Those of the prelude, such as Cons and tensor2_float32.
  if (absl::ascii_isupper(word[0]) ||
      (word.starts_with("tensor") && word.find('.') == std::string_view::npos)) {
    return Fail(Unimplemented("constructors of data types are not supported"));
  }
  Expr* call = New(Kind::kOperator);
  call->op = word;
  cursor_.Advance();
  ParseArguments(*call);
  return call;
}

Expr* ExprParser::ParseParentheses() {
  Expr* tuple = New(Kind::kTuple);
  cursor_.Advance();
  if (cursor_.Take(")")) return tuple;
  Expr* first = ParseStatements();
  if (cursor_.Take(")")) return first;
  if (!cursor_.Take(",")) cursor_.FailExpecting("',' or ')'");
  tuple->operands = {first};
  cursor_.List(")", [&] { tuple->operands.push_back(ParseExpr()); });
  return tuple;
}

Expr* ExprParser::ParseIf() {
  Expr* conditional = New(Kind::kIf);
  cursor_.Advance();
  cursor_.Expect("(");
  conditional->operands = {ParseExpr()};
  cursor_.Expect(")");
  conditional->bodies.push_back(ParseBracedBody());
  cursor_.Expect("else");
  conditional->bodies.push_back(cursor_.at("if") ? ParseBody() : ParseBracedBody());
  Annotate(*conditional, ParseRemarks(cursor_, false));
  return conditional;
}

void ExprParser::ParseArguments(Expr& call) {
  cursor_.Expect("(");
  cursor_.List(")", [&] {
    if (AtAttribute(cursor_)) return ParseCallAttribute(call);
    Cursor ahead = cursor_;
    if (ahead.Take("{") && AtAttribute(ahead)) {
      cursor_.Advance();
      return cursor_.List("}", [&] { ParseCallAttribute(call); });
    }
    if (cursor_.at("meta") && ParseMetaRef(ahead).key.ends_with("Attrs")) {
      call.attrs = call.attrs.With(metadata_.AttrSet(ParseMetaRef(cursor_)));
      return;
    }
    call.operands.push_back(ParseExpr());
  });
  Annotate(call, ParseRemarks(cursor_, true));
}
// NOLINTEND(misc-no-recursion)

void ExprParser::ParseCallAttribute(Expr& call) {
  // The writer adds these again.
  const bool repeats_operand =
      call.op == "arange" && (cursor_.at("start") || cursor_.at("stop") || cursor_.at("step"));
  const bool is_implied = cursor_.at("attrs_type_key") && !UndeclaredAttrsType(call.op).empty();
  if (!repeats_operand && !is_implied) return ParseAttribute(cursor_, metadata_, call.attrs);
  cursor_.Advance();
  cursor_.Expect("=");
  ParseVerbatim(cursor_);
}

Expr* ExprParser::ParseReference() {
  const std::string_view token = cursor_.token();
  Expr* expr = nullptr;
  size_t size = token.size();
  if (cursor_.kind() == TokenKind::kNode) {
    if (const auto found = nodes_.find(token); found != nodes_.end()) expr = found->second.expr;
  } else if (cursor_.kind() == TokenKind::kGlobal) {
    size = token.find_last_not_of(';') + 1;
    expr = Global(token.substr(1, size - 1));
  } else {
    std::tie(expr, size) = scope_.Find(token.substr(1));
    ++size;
  }
  if (expr == nullptr) {
    return Fail(
        Invalid(token.substr(0, std::min(DeclaredSize(token), size_t{80})), " is not defined"));
  }
  cursor_.AdvanceBy(size);
  return expr;
}

Expr* ExprParser::ParseConstant() {
  Expr* constant = nullptr;
  if (cursor_.at("meta")) {
    const size_t offset = cursor_.offset();
    const MetaRef ref = ParseMetaRef(cursor_);
    if (ref.key != kConstantKey) {
      cursor_.Fail(Unimplemented("of the metadata, only constants can be operands"), offset);
      return New(Kind::kTuple);
    }
    if (!constants_.contains(ref.index)) {
      absl::StatusOr<Tensor> tensor = metadata_.Constant(ref);
      if (!tensor.ok()) {
        cursor_.Fail(tensor.status(), offset);
        return New(Kind::kTuple);
      }
      constants_[ref.index] = New(Kind::kConstant);
      constants_[ref.index]->tensor = *std::move(tensor);
      constants_[ref.index]->offset = offset;
    }
    constant = constants_[ref.index];
  } else {
    constant = New(Kind::kConstant);
    const bool is_bare = std::ranges::all_of(
        cursor_.at("-") ? cursor_.Peek().text : cursor_.token(), absl::ascii_isdigit);
    constant->tensor = ParseLiteral(cursor_);
    constant->is_bare_integer = is_bare && constant->tensor.dtype() == DType::kInt32;
  }
  Annotate(*constant, ParseRemarks(cursor_, false));
  return constant;
}

Expr* ExprParser::ParseProjection(Expr* tuple) {
  Expr* projection = New(Kind::kProjection);
  projection->operands = {tuple};
  cursor_.Advance();
  // In `%t.0.1` the lexer sees the number 0.1.
  const std::string_view text = cursor_.token();
  uint32_t field = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), field);
  if (error != std::errc()) {
    cursor_.FailExpecting("the number of a field");
    return projection;
  }
  cursor_.AdvanceBy(end - text.data());
  projection->field = field;
  tuple->fields_used = std::max(tuple->fields_used, projection->field + 1);
  return projection;
}

}  // namespace graft::relay
