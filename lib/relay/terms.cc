#include "lib/relay/terms.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "lib/relay/conventions.h"
#include "lib/relay/nesting.h"
#include "lib/relay/op_tools.h"
#include "lib/relay/spelling.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

template <typename T>
bool ParseWhole(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

struct Number {
  DType dtype = DType::kInt32;
  bool has_suffix = false;
  int64_t integer = 0;
  double real = 0;
};

bool IsNumber(const Token& token) {
  if (token.kind == TokenKind::kNumber) return true;
  if (!token.text.starts_with("inff") && !token.text.starts_with("nanf")) return false;
  return std::ranges::all_of(token.text.substr(4), absl::ascii_isdigit);
}

bool AtNumber(const Cursor& cursor) {
  return IsNumber(cursor.at("-") ? cursor.Peek() : Token{cursor.kind(), cursor.token()});
}

// 54, 1i64, 0.5, 1e-05f, -inff, 0.5f64
Number ParseNumber(Cursor& cursor) {
  const bool negative = cursor.Take("-");
  const std::string_view text = cursor.token();
  const size_t suffix = std::min(text.find_last_of("fi"), text.size());
  const std::string digits = Cat(negative ? "-" : "", text.substr(0, suffix));
  Number number = {.has_suffix = suffix < text.size()};
  std::optional<DType> dtype;
  if (number.has_suffix) {
    const std::string_view bits = text.substr(suffix + 1);
    dtype =
        ParseElementType(Cat(text[suffix] == 'f' ? "float" : "int", bits.empty() ? "32" : bits));
  } else if (ParseWhole(digits, number.integer)) {
    dtype = std::in_range<int32_t>(number.integer) ? DType::kInt32 : DType::kInt64;
  } else if (digits.find_first_of(".eE") != std::string::npos) {
    dtype = DType::kFloat64;
  }
  if (!dtype ||
      !(IsFloat(*dtype) ? ParseWhole(digits, number.real) : ParseWhole(digits, number.integer))) {
    cursor.FailExpecting("a number that fits in 64 bits");
    return {};
  }
  number.dtype = *dtype;
  cursor.Advance();
  return number;
}

int64_t ParseCount(Cursor& cursor, std::string_view what) {
  if (cursor.kind() != TokenKind::kNumber) cursor.FailExpecting(what);
  const size_t offset = cursor.offset();
  const Number number = ParseNumber(cursor);
  if (IsFloat(number.dtype)) cursor.Fail(Invalid("expected ", what), offset);
  return number.integer;
}

DType ParseElement(Cursor& cursor) {
  const std::optional<DType> dtype = ParseElementType(cursor.token());
  if (cursor.kind() != TokenKind::kWord) cursor.FailExpecting("a type");
  if (!dtype) cursor.Fail(Unimplemented("the type ", cursor.token(), " is not supported"));
  cursor.Advance();
  return dtype.value_or(DType::kUnknown);
}

int64_t ParseDimension(Cursor& cursor) {
  if (cursor.kind() == TokenKind::kNumber) return ParseCount(cursor, "a dimension");
  if (!cursor.at("?") && cursor.kind() != TokenKind::kWord) cursor.FailExpecting("a dimension");
  ParseVerbatim(cursor);  // `?`, or a symbolic extent.
  return kDynamic;
}

Type ParseTensorType(Cursor& cursor) {
  const size_t offset = cursor.offset();
  if (!cursor.Take("Tensor")) return {ParseElement(cursor), {}};
  cursor.Expect("[");
  cursor.Expect("(");
  Dims dims;
  cursor.List(")", [&] { dims.push_back(ParseDimension(cursor)); });
  cursor.Expect(",");
  Type type(ParseElement(cursor), std::move(dims));
  cursor.Expect("]");
  if (const absl::Status status = CheckLimits(type.shape()); !status.ok())
    cursor.Fail(status, offset);
  return type;
}

// NOLINTBEGIN(misc-no-recursion): `Cursor::Level` bounds the depth.
void AppendType(Cursor& cursor, NestedType& type) {
  const Cursor::Level level(cursor);
  if (cursor.Take("(")) {
    type.nesting += '(';
    cursor.List(")", [&] { AppendType(cursor, type); });
    type.nesting += ')';
    return;
  }
  type.nesting += kLeaf;
  type.leaves.emplace_back();
  if (cursor.at("meta")) {
    ParseMetaRef(cursor);
  } else if (cursor.at("IncompleteTypeNode")) {
    cursor.Advance();
    cursor.Expect("(");
    cursor.List(")", [&] { ParseVerbatim(cursor); });
  } else if (cursor.at("fn")) {
    cursor.Fail(Unimplemented("functions as values are not supported"));
  } else if (!cursor.Take("_")) {
    type.leaves.back() = ParseTensorType(cursor);
  }
}

std::string ParseString(Cursor& cursor) {
  const std::string_view text = cursor.token();
  std::string value;
  if (text.size() < 2 || !text.ends_with('"')) {
    cursor.Fail(Invalid("this string does not end on its line"));
    return value;
  }
  // Not Abseil's unescaping, whose \x takes any number of digits.
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    const size_t known = std::string_view("\"\\trn").find(text[at + 1]);
    const std::string_view hex = text.substr(std::min(at + 2, text.size()), 2);
    if (text[at] == '\\' && known != std::string_view::npos) {
      value += "\"\\\t\r\n"[known];
      ++at;
    } else if (text[at] == '\\' && text[at + 1] == 'x' &&
               std::ranges::all_of(hex, absl::ascii_isxdigit)) {
      unsigned char byte = 0;
      std::from_chars(hex.data(), hex.data() + hex.size(), byte, 16);
      value += static_cast<char>(byte);
      at += 3;
    } else {
      value += text[at];
    }
  }
  cursor.Advance();
  return value;
}

Attr ParseValue(Cursor& cursor, Metadata& metadata) {
  const Cursor::Level level(cursor);
  if (AtNumber(cursor)) {
    const Number number = ParseNumber(cursor);
    return IsFloat(number.dtype) ? Attr(number.real) : Attr(number.integer);
  }
  if (cursor.token().starts_with('"')) return ParseString(cursor);
  if (cursor.Take("True")) return true;
  if (cursor.Take("False")) return false;
  if (cursor.Take("None") || cursor.Take("nullptr")) return {};
  if (cursor.at("[") || cursor.at("(")) {
    const std::string_view close = cursor.at("[") ? "]" : ")";
    cursor.Advance();
    std::vector<Attr> items;
    cursor.List(close, [&] { items.push_back(ParseValue(cursor, metadata)); });
    return items;
  }
  if (!cursor.at("meta")) return Verbatim(ParseVerbatim(cursor));
  const size_t offset = cursor.offset();
  const MetaRef ref = ParseMetaRef(cursor);
  if (ref.key != kConstantKey) return metadata.Value(ref);
  absl::StatusOr<Tensor> tensor = metadata.Constant(ref);
  if (!tensor.ok()) cursor.Fail(tensor.status(), offset);
  return std::move(tensor).value_or(Tensor());
}
// NOLINTEND(misc-no-recursion)

// A comment as it was before its line was wrapped, without blanks around it.
std::string Unwrapped(std::string_view comment) {
  std::string text(comment);
  if (comment.find(kNoBreakSpace) != std::string_view::npos) {
    absl::StrReplaceAll({{ToAbsl(kNoBreakSpace), " "}}, &text);
  }
  for (char& c : text) c = absl::ascii_isspace(c) ? ' ' : c;
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

// NAME:LINE:COLUMN, where the name may hold anything.
std::optional<Location> ParseLocation(std::string_view text) {
  Location location;
  for (int* number : {&location.column, &location.line}) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos || !ParseWhole(text.substr(colon + 1), *number)) {
      return std::nullopt;
    }
    text = text.substr(0, colon);
  }
  location.name = text;
  return location;
}

Span ParseSpan(std::string_view text) {
  if (const size_t middle = text.find(kSpanSeparator); middle != std::string_view::npos) {
    const auto first = ParseLocation(text.substr(0, middle));
    const auto last = ParseLocation(text.substr(middle + kSpanSeparator.size()));
    if (first && last) return {*first, *last};
  }
  return Span::At(ParseLocation(text).value_or(Location{std::string(text)}));
}

}  // namespace

MetaRef ParseMetaRef(Cursor& cursor) {
  cursor.Expect("meta");
  cursor.Expect("[");
  MetaRef ref = {std::string(cursor.token())};
  if (cursor.kind() != TokenKind::kWord) cursor.FailExpecting("a key of the metadata");
  cursor.Advance();
  cursor.Expect("]");
  cursor.Expect("[");
  ref.index = ParseCount(cursor, "an index");
  cursor.Expect("]");
  return ref;
}

std::optional<NestedType> ParseType(Cursor& cursor) {
  NestedType type;
  AppendType(cursor, type);
  if (!cursor.ok() || (type.nesting == kLeaf && type.leaves[0] == Type())) return std::nullopt;
  return type;
}

bool AtLiteral(const Cursor& cursor) {
  return cursor.at("True") || cursor.at("False") || AtNumber(cursor);
}

Tensor ParseLiteral(Cursor& cursor) {
  if (cursor.Take("True")) return Tensor::Scalar(true);
  if (cursor.Take("False")) return Tensor::Scalar(false);
  const size_t offset = cursor.offset();
  const Number number = ParseNumber(cursor);
  Type type(number.dtype, {});
  if (const auto stated = number.has_suffix ? std::nullopt : ParseRemarks(cursor, false).type) {
    const bool is_scalar = stated->nesting == kLeaf && stated->leaves[0].rank() == 0;
    const DType dtype = is_scalar ? stated->leaves[0].dtype() : DType::kUnknown;
    if (IsFloat(dtype) || (IsInteger(dtype) && IsInteger(number.dtype))) type = Type(dtype, {});
  }
  if (BitWidth(type.dtype()) < 8) {
    cursor.Fail(Invalid("constants of ", ElementTypeName(type.dtype()), " are not supported"),
                offset);
  }
  if (IsFloat(number.dtype)) return Tensor::FromDoubles(type, {&number.real, 1});
  Tensor tensor = Tensor::FromInts(type, {&number.integer, 1});
  if (IsInteger(type.dtype()) && tensor.ToInts()->front() != number.integer) {
    cursor.Fail(Invalid("the number does not fit in ", ElementTypeName(type.dtype())), offset);
  }
  return tensor;
}

bool AtAttribute(const Cursor& cursor) {
  return cursor.kind() == TokenKind::kWord && cursor.Peek().text == "=";
}

void ParseAttribute(Cursor& cursor, Metadata& metadata, Attrs& attrs) {
  constexpr size_t kMaxAttributes = 1000;
  const std::string_view key = cursor.token();
  if (cursor.kind() != TokenKind::kWord) cursor.FailExpecting("the name of an attribute");
  if (attrs.Find(key) != nullptr) cursor.Fail(Invalid("the attribute is given twice"));
  if (attrs.size() == kMaxAttributes) cursor.Fail(Invalid("there are too many attributes"));
  if (key.starts_with(kOwnPrefix)) cursor.Fail(Invalid("this name of an attribute is reserved"));
  cursor.Advance();
  cursor.Expect("=");
  attrs.Set(key, ParseValue(cursor, metadata));
}

std::string ParseVerbatim(Cursor& cursor) {
  const auto at_one_of = [&](std::string_view symbols) {
    return cursor.kind() == TokenKind::kSymbol && symbols.find(cursor.token()) != std::string::npos;
  };
  std::string text;
  for (int64_t depth = 0; depth > 0 || !at_one_of(",)]}"); cursor.Advance()) {
    if (cursor.at_end() || cursor.at("...") || (depth == 0 && cursor.at(";"))) {
      cursor.FailExpecting("a closing bracket");
      break;
    }
    if (at_one_of("([{")) ++depth;
    if (at_one_of(")]}")) --depth;
    const bool would_join =
        !text.empty() && IsWordCharacter(text.back()) && IsWordCharacter(cursor.token().front());
    if (would_join && depth == 0) break;
    Append(text, would_join || text.ends_with(',') ? " " : "", cursor.token());
  }
  if (text.empty()) cursor.FailExpecting("a value");
  return text;
}

Remarks ParseRemarks(const Cursor& cursor, bool free_form) {
  constexpr std::string_view kType = "ty=";
  constexpr std::string_view kSpan = "span=";
  Remarks remarks;
  for (const std::string_view comment : cursor.comments()) {
    const std::string unwrapped = Unwrapped(comment);
    std::string_view text = unwrapped;
    if (text.starts_with(kType)) {
      const size_t end = std::min(text.find(kSpan), text.size());
      Cursor inside(text.substr(kType.size(), end - kType.size()));
      remarks.type = ParseType(inside);
      text.remove_prefix(end);
    }
    if (text.starts_with(kSpan)) {
      remarks.span = ParseSpan(text.substr(kSpan.size()));
    } else if (free_form && remarks.span.empty() && !text.starts_with("For debugging purposes")) {
      remarks.span = Span::At({std::string(text)});
    }
  }
  return remarks;
}

}  // namespace graft::relay
