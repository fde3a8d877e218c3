// The top level of Relay text: header, definitions and metadata section.

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "lib/relay/cursor.h"
#include "lib/relay/expr_parser.h"
#include "lib/relay/lexer.h"
#include "lib/relay/metadata.h"
#include "lib/relay/syntax.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

Token FindMetadataMarker(std::string_view text) {
  Lexer lexer(text);
  Token token = lexer.Next();
  while (token.kind != TokenKind::kEnd && token.kind != TokenKind::kMetadata) token = lexer.Next();
  return token;
}

class FileParser {
 public:
  FileParser(std::string_view code, Metadata& metadata, Program& program)
      : cursor_(code), exprs_(cursor_, metadata, program.exprs), program_(program) {}

  Fault Run() {
    SkipHeader();
    // Printing what an importer returns gives `(module, parameters)`, or the same as a list.
    const std::string_view next = cursor_.Peek().text;
    const bool wrapped =
        cursor_.at("[") ||
        (cursor_.at("(") && (next == "def" || next == "type" || next == "extern" || next == "#"));
    if (wrapped) cursor_.Advance();
    SkipHeader();
    if (cursor_.at_end()) cursor_.Fail(Invalid("there is no Relay code"));
    if (!AtDeclaration()) program_.definitions.push_back({exprs_.ParseBare()});
    while (AtDeclaration()) ParseDeclaration();
    if (!cursor_.at_end() && !(wrapped && AtEndOfWrapped())) {
      cursor_.FailExpecting("a definition or the end of the text");
    }
    return cursor_.fault();
  }

 private:
  void SkipHeader() {
    if (cursor_.Take("v0.0.4") || !cursor_.Take("#")) return;
    for (const std::string_view token : {"[", "version", "="}) cursor_.Expect(token);
    if (!cursor_.token().starts_with('"')) cursor_.FailExpecting("a version in straight quotes");
    cursor_.Advance();
    cursor_.Expect("]");
  }

  bool AtEndOfWrapped() const { return cursor_.at(",") || cursor_.at("]") || cursor_.at(")"); }

  bool AtDeclaration() const {
    if (cursor_.kind() == TokenKind::kGlobal) return cursor_.Peek().text == "=";
    if (cursor_.at("attributes")) return cursor_.Peek().text == "{";
    if (cursor_.at("type")) return cursor_.Peek().kind == TokenKind::kWord;
    return cursor_.at("def") || cursor_.at("extern");
  }

  // Passes over the declaration that starts here, by balancing brackets.
  void SkipDeclaration() {
    cursor_.Take("extern");
    cursor_.Advance();
    bool closed = false;
    for (int64_t depth = 0; !cursor_.at_end(); cursor_.Advance()) {
      if (depth == 0 && (AtDeclaration() || (closed && AtEndOfWrapped()))) return;
      if (cursor_.at("{")) ++depth;
      if (cursor_.at("(")) ++depth;
      if (cursor_.at("}") || cursor_.at(")")) --depth;
      closed = cursor_.at("}");
      if (depth != 0 && cursor_.Peek().kind == TokenKind::kEnd) {
        return cursor_.Fail(Invalid("the text is cut off inside a definition"));
      }
    }
  }

  void ParseDeclaration() {
    const size_t start = cursor_.offset();
    const bool is_def = cursor_.Take("def");
    if (cursor_.kind() != TokenKind::kGlobal) {
      return is_def ? cursor_.FailExpecting("the name of a function") : SkipDeclaration();
    }
    const std::string_view name = cursor_.token().substr(0, cursor_.token().find('['));
    Expr* function = exprs_.Global(name.substr(1));
    function->offset = start;
    if (!defined_.insert(function).second) return cursor_.Fail(Invalid(name, " is defined twice"));
    if (is_def) {
      cursor_.AdvanceBy(name.size());
      exprs_.ParseDefinition(*function);
    } else {
      cursor_.Fail(Unimplemented("lowered functions are not supported"));
    }
    const Fault fault = cursor_.fault();
    program_.definitions.push_back({function, fault});
    if (cursor_.ok() || name == "@main") return;
    // It matters only if @main reaches it, unless its end cannot be found.
    cursor_.Restart(start);
    SkipDeclaration();
    if (cursor_.ok()) return;
    cursor_.Restart(start);
    cursor_.Fail(fault.status, fault.offset);
  }

  Cursor cursor_;
  ExprParser exprs_;
  Program& program_;
  absl::flat_hash_set<const Expr*> defined_;
};

}  // namespace

absl::StatusOr<Program> Parse(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return Invalid("the text is in UTF-16; save it as UTF-8");
  }
  const Token marker = FindMetadataMarker(text);
  const size_t code_size = marker.text.data() - text.data();
  Metadata metadata;
  if (marker.kind == TokenKind::kMetadata) {
    const size_t start = code_size + marker.text.size();
    size_t offset = 0;
    absl::StatusOr<Metadata> parsed = Metadata::Parse(text.substr(start), offset);
    if (!parsed.ok()) {
      return Fault{parsed.status(), offset == 0 ? code_size : start + offset}.In(text);
    }
    metadata = *std::move(parsed);
  }
  Program program;
  const Fault fault = FileParser(text.substr(0, code_size), metadata, program).Run();
  if (!fault.status.ok()) return fault.In(text);
  program.kept_metadata = metadata.Kept();
  return program;
}

}  // namespace graft::relay
