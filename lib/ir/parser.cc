// Reads the text form.

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "graft/ir/analysis.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "graft/ir/text.h"
#include "lib/ir/elements.h"
#include "lib/ir/scanner.h"
#include "lib/ir/spelling.h"
#include "lib/ir/text_version.h"
#include "lib/ir/verify.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

using internal::Scanner;

// A splat costs a few characters whatever its size, so all of them together have a budget: this
// much, and as much again per character as a printed splat can expand to.
constexpr int64_t kFreeSplatBytes = int64_t{64} << 20;
constexpr int64_t kSplatBytesPerCharacter = 128;

// What follows '%' or '@'.
struct Symbol {
  std::string name;      // Empty for a number.
  std::string spelling;  // Tells symbols of one name apart.
  std::string_view place;
};

Symbol ReadSymbol(Scanner& in, std::string_view sigil) {
  Symbol symbol = {.place = in.token()};
  in.Expect(sigil);
  const bool is_number = !in.at_end() && absl::ascii_isdigit(in.token()[0]);
  const std::string text = in.Name("a name");
  if (!is_number) symbol.name = text;
  symbol.spelling = Cat(sigil, is_number ? text : internal::WordOrQuoted(text));
  if (in.Take("#")) Append(symbol.spelling, "#", in.Int());
  return symbol;
}

class Parser {
 public:
  Parser(const Registry& registry, std::string_view text)
      : registry_(registry),
        in_(text),
        splat_budget_(kFreeSplatBytes + (kSplatBytesPerCharacter * std::ssize(text))) {}

  absl::StatusOr<Module> Run() {
    Module module(registry_, ReadHeader());
    DeclareGraphs(module);
    if (in_.Take("module")) module.attrs() = ReadAttrs();
    for (int i = 0; i < module.num_graphs() && in_.ok(); ++i) ReadGraph(module.graph(i));
    if (!in_.at_end() || module.num_graphs() == 0) in_.FailExpecting("'graph'");
    GRAFT_RETURN_IF_ERROR(in_.status());
    GRAFT_RETURN_IF_ERROR(Verify(module));
    return module;
  }

 private:
  struct Definition {
    Symbol symbol;
    Attrs annotations;
  };

  std::string ReadHeader() {
    in_.Expect("graft");
    const std::string_view place = in_.token();
    if (const int64_t version = in_.Int(); version < 1 || version > internal::kTextVersion) {
      in_.Fail(place, Cat("this is version ", version, " of the text form; the newest known is ",
                          internal::kTextVersion));
    }
    return in_.token() == "graph" || in_.token() == "module" ? ""
                                                             : in_.Name("a dialect or 'graph'");
  }

  // Attributes may name graphs that come later.
  void DeclareGraphs(Module& module) {
    for (Scanner ahead = in_; !ahead.at_end();) {
      const std::string_view before = ahead.token();
      ahead.Advance();
      if (before != "graph" || ahead.token() != "@") continue;
      const Symbol symbol = ReadSymbol(ahead, "@");
      if (!graphs_.emplace(symbol.spelling, GraphRef{module.num_graphs()}).second) {
        in_.Fail(symbol.place, Cat(symbol.spelling, " is defined twice"));
      }
      module.AddGraph(symbol.name);
    }
  }

  void ReadGraph(Graph& graph) {
    values_.clear();
    in_.Expect("graph");
    ReadSymbol(in_, "@");
    in_.Expect("(");
    in_.List(")", [&] {
      const Definition input = ReadDefinition();
      in_.Expect(":");
      const Value value = graph.AddInput(ReadType());
      Define(graph, input, value);
      ReadSpan(graph, value.node());
    });
    if (in_.Take("with")) graph.attrs() = ReadAttrs();
    in_.Expect("{");
    while (in_.ok() && !in_.Take("return")) ReadNode(graph);
    in_.List("}", [&] {
      const Value value = ReadValue();
      const std::string name = in_.Take("as") ? in_.String() : std::string(value.name());
      graph.AddOutput({value, name, ReadOptionalAttrs()});
    });
  }

  void ReadNode(Graph& graph) {
    std::vector<Definition> results;
    if (in_.token() == "%") in_.List("=", [&] { results.push_back(ReadDefinition()); });
    const std::string_view place = in_.token();
    const Node node = in_.Take("constant") ? graph.AddConstant(ReadTensor()).node()
                                           : ReadOperator(graph, !results.empty());
    if (node.num_results() != std::ssize(results)) {
      in_.Fail(place,
               Cat("there are ", results.size(), " names for ", node.num_results(), " results"));
    }
    for (int i = 0; i < std::ssize(results); ++i) Define(graph, results[i], node.result(i));
    ReadSpan(graph, node);
  }

  Node ReadOperator(Graph& graph, bool has_results) {
    const std::string_view place = in_.token();
    const std::string op = in_.Name("an operator or 'return'");
    Values operands;
    in_.Expect("(");
    in_.List(")", [&] { operands.push_back(in_.Take("_") ? Value() : ReadValue()); });
    const Attrs attrs = ReadOptionalAttrs();
    Types types;
    for (bool more = in_.Take(":"); more; more = in_.Take(",")) types.push_back(ReadType());
    if (!in_.ok()) return {};
    if (!types.empty() || !has_results) return graph.AddNode(op, operands, attrs, types);
    const absl::StatusOr<Node> node = graph.AddNode(op, operands, attrs);
    if (!node.ok()) in_.Fail(place, ToStd(node.status().message()));
    return node.value_or(Node());
  }

  Definition ReadDefinition() {
    Symbol symbol = ReadSymbol(in_, "%");
    return {std::move(symbol), ReadOptionalAttrs()};
  }

  void Define(Graph& graph, const Definition& definition, Value value) {
    const Symbol& symbol = definition.symbol;
    if (!values_.emplace(symbol.spelling, value).second) {
      in_.Fail(symbol.place, Cat(symbol.spelling, " is defined twice"));
    }
    graph.SetName(value, symbol.name);
    graph.SetAnnotations(value, definition.annotations);
  }

  template <typename T>
  T ReadReference(const absl::flat_hash_map<std::string, T>& defined, std::string_view sigil) {
    const Symbol symbol = ReadSymbol(in_, sigil);
    const auto found = defined.find(symbol.spelling);
    if (found != defined.end()) return found->second;
    in_.Fail(symbol.place, Cat(symbol.spelling, " is not defined"));
    return {};
  }
  Value ReadValue() { return ReadReference(values_, "%"); }

  void ReadSpan(Graph& graph, Node node) {
    // "at" could also be the name of the next operator.
    Scanner ahead = in_;
    if (!ahead.Take("at") || ahead.token() == "(") return;
    in_.Advance();
    Span span = Span::At(ReadLocation());
    if (ahead = in_; ahead.Take("to") && ahead.at_string()) {
      in_.Advance();
      span.last = ReadLocation();
    }
    graph.SetSpan(node, span);
  }

  Location ReadLocation() {
    Location location = {.name = in_.String()};
    if (!in_.Take(":")) return location;
    location.line = in_.SmallInt();
    in_.Expect(":");
    location.column = in_.SmallInt();
    return location;
  }

  Type ReadType() {
    const std::string_view place = in_.token();
    const std::optional<DType> dtype = ParseDType(place);
    if (!dtype) in_.FailExpecting("an element type such as f32");
    in_.Advance();
    Shape shape = ReadShape();
    Type type(dtype.value_or(DType::kUnknown), std::move(shape), ReadQuantization());
    if (in_.Take("#")) type = type.WithHostData(in_.String());
    if (const absl::Status status = internal::VerifyType(type); !status.ok()) {
      in_.Fail(place, ToStd(status.message()));
    }
    return type;
  }

  Shape ReadShape() {
    const std::string_view place = in_.token();
    in_.Expect("[");
    if (in_.Take("*")) {
      in_.Expect("]");
      return Shape::Unranked();
    }
    Dims dims;
    in_.List("]", [&] { dims.push_back(in_.Take("?") ? kDynamic : in_.Int()); });
    Shape shape(std::move(dims));
    if (shape.rank() > kMaxRank) in_.Fail(place, Cat("the rank is above the limit of ", kMaxRank));
    const int64_t count = shape.num_elements();
    if (shape.is_static() && (count == kDynamic || count > kMaxElements)) {
      in_.Fail(place, Cat("the shape has more elements than the limit of ", kMaxElements));
    }
    return shape;
  }

  Quantization ReadQuantization() {
    Quantization quantization;
    if (!in_.Take("<")) return quantization;
    if (in_.Take("axis")) {
      quantization.axis = in_.SmallInt();
      in_.Expect(",");
    }
    in_.List(">", [&] {
      quantization.scales.push_back(in_.Number<float>());
      in_.Expect(":");
      quantization.zero_points.push_back(in_.Int());
    });
    return quantization;
  }

  Tensor ReadTensor() {
    const std::string_view place = in_.token();
    Type type = ReadType();
    if (in_.Take("opaque")) return Tensor::Opaque(std::move(type), in_.String());
    Tensor tensor = in_.Take("base64") ? ReadBase64(type) : ReadElements(type);
    if (const absl::Status status = internal::VerifyTensor(tensor); !status.ok()) {
      in_.Fail(place, ToStd(status.message()));
    }
    return tensor;
  }

  Tensor ReadBase64(const Type& type) {
    const std::string_view place = in_.token();
    std::string bytes;
    if (!absl::Base64Unescape(in_.String(), &bytes)) in_.Fail(place, "this is not base64");
    return Tensor::Copy(type, std::as_bytes(std::span(bytes)));
  }

  Tensor ReadElements(const Type& type) {
    const std::string_view place = in_.token();
    const DType dtype = type.dtype();
    std::vector<int64_t> ints;
    std::vector<double> floats;
    std::vector<std::string> strings;
    const auto read_element = [&] {
      if (dtype == DType::kString) {
        strings.push_back(in_.String());
      } else if (IsFloat(dtype)) {
        floats.push_back(dtype == DType::kFloat32 ? in_.Number<float>() : in_.Number<double>());
      } else {
        ints.push_back(ReadInt(dtype));
      }
    };
    if (!type.shape().is_static() || (!internal::HoldsNumbers(dtype) && dtype != DType::kString)) {
      in_.Fail(place, Cat("the elements of ", ToString(type), " cannot be listed"));
    } else if (dtype != DType::kString && in_.Take("splat")) {
      read_element();
      splat_budget_ -= type.byte_size();
      if (splat_budget_ < 0) in_.Fail(place, "the splats are larger than the limit of 64 MiB");
    } else {
      in_.Expect("[");
      in_.List("]", read_element);
      const int64_t count = std::ssize(ints) + std::ssize(floats) + std::ssize(strings);
      if (count != type.shape().num_elements()) {
        in_.Fail(place, Cat(count, " elements do not fill the shape ", ToString(type.shape())));
      }
    }
    if (!in_.ok()) return {};
    if (dtype != DType::kString) {
      return IsFloat(dtype) ? Tensor::FromDoubles(type, floats) : Tensor::FromInts(type, ints);
    }
    return Tensor::FromStrings(type.shape(),
                               std::vector<std::string_view>(strings.begin(), strings.end()));
  }

  int64_t ReadInt(DType dtype) {
    if (dtype == DType::kBool && in_.Take("true")) return 1;
    if (dtype == DType::kBool && in_.Take("false")) return 0;
    const std::string_view place = in_.token();
    const int64_t number = in_.Int();
    std::array<std::byte, 8> stored = {};
    internal::Store(dtype, stored.data(), 0, number);
    if (internal::LoadInt(dtype, stored.data(), 0) != number) {
      in_.Fail(place, Cat(number, " does not fit in ", DTypeName(dtype)));
    }
    return number;
  }

  Attrs ReadOptionalAttrs() { return in_.token() == "{" ? ReadAttrs() : Attrs(); }

  Attrs ReadAttrs() {
    Attrs attrs;
    in_.Expect("{");
    in_.List("}", [&] {
      const std::string_view place = in_.token();
      const std::string key = in_.Name("the name of an attribute");
      if (attrs.Find(key) != nullptr) in_.Fail(place, "this attribute is given twice");
      in_.Expect("=");
      attrs.Set(key, ReadAttr(0));
    });
    return attrs;
  }

  // NOLINTBEGIN(misc-no-recursion): bounded by kMaxNesting.
  Attr ReadAttr(int depth) {
    const std::string_view token = in_.token();
    if (in_.Take("none")) return {};
    if (in_.Take("true") || in_.Take("false")) return token == "true";
    if (in_.Take("tensor")) return ReadTensor();
    if (in_.at_string()) return in_.String();
    if (token == "@") return ReadReference(graphs_, "@");
    if (ParseDType(token)) return ReadType();
    if (!in_.Take("[")) {
      const bool is_float = token.find_first_of(".eEn") != std::string_view::npos;
      return is_float ? Attr(in_.Number<double>()) : Attr(in_.Int());
    }
    if (depth == kMaxNesting) in_.Fail(token, Cat("lists nest beyond the limit of ", kMaxNesting));
    std::vector<Attr> items;
    in_.List("]", [&] { items.push_back(ReadAttr(depth + 1)); });
    return items;
  }
  // NOLINTEND(misc-no-recursion)

  const Registry& registry_;
  Scanner in_;
  int64_t splat_budget_;
  absl::flat_hash_map<std::string, GraphRef> graphs_;
  absl::flat_hash_map<std::string, Value> values_;
};

}  // namespace

bool IsTextForm(std::string_view text) { return Scanner(text).token() == "graft"; }

absl::StatusOr<Module> ParseText(const Registry& registry, std::string_view text) {
  return Parser(registry, text).Run();
}

}  // namespace graft
