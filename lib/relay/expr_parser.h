// Parses functions and the expressions in them. parser.cc has the file around them.

#ifndef GRAFT_LIB_RELAY_EXPR_PARSER_H_
#define GRAFT_LIB_RELAY_EXPR_PARSER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/relay/cursor.h"
#include "lib/relay/metadata.h"
#include "lib/relay/scope.h"
#include "lib/relay/syntax.h"
#include "lib/support/strings.h"

namespace graft::relay {

class ExprParser {
 public:
  ExprParser(Cursor& cursor, Metadata& metadata, std::deque<Expr>& exprs)
      : cursor_(cursor), metadata_(metadata), exprs_(exprs) {}

  // The function `@name`. It has no body until it is defined.
  Expr* Global(std::string_view name);
  // From the parameters of a `def` to its closing brace.
  void ParseDefinition(Expr& function);
  // A bare function, or a bare expression as a function of its free variables.
  Expr* ParseBare();

 private:
  Expr* New(Expr::Kind kind);
  // A placeholder, so that callers need not check for errors.
  Expr* Fail(absl::Status status);
  void BeginDefinition();

  void ParseFunction(Expr& function);
  Expr* ParseParameter();
  std::string_view ParseDeclaredName();
  Body ParseBracedBody();
  Body ParseBody();
  Expr* ParseStatements();
  void ParseNodeStatement();
  void ParseLet();
  void AddStatement(const Expr* expr);

  Expr* ParseExpr(int min_precedence = 0);
  Expr* ParsePostfix();
  Expr* ParsePrimary();
  Expr* ParseWord();
  Expr* ParseReference();
  Expr* ParseParentheses();
  Expr* ParseIf();
  Expr* ParseConstant();
  Expr* ParseProjection(Expr* tuple);
  void ParseArguments(Expr& call);
  void ParseCallAttribute(Expr& call);

  Cursor& cursor_;
  Metadata& metadata_;
  std::deque<Expr>& exprs_;

  Scope scope_;
  absl::flat_hash_map<std::string_view, Expr*, StringHash> globals_;
  // TVM numbers nodes across the file. People start again in each function.
  struct NumberedNode {
    Expr* expr = nullptr;
    int64_t definition = 0;
  };
  absl::flat_hash_map<std::string_view, NumberedNode, StringHash> nodes_;
  absl::flat_hash_map<int64_t, Expr*> constants_;

  int64_t definition_ = 0;
  std::vector<const Expr*> free_variables_;
  Body* body_ = nullptr;
};

}  // namespace graft::relay

#endif  // GRAFT_LIB_RELAY_EXPR_PARSER_H_
