// Graphs and functions as a file has them: taken apart, sorted, and with the names that they use
// from outside. All text views the file.

#ifndef GRAFT_LIB_ONNX_SOURCE_H_
#define GRAFT_LIB_ONNX_SOURCE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace graft::onnx {

using Names = std::vector<std::string_view>;

struct Named {
  std::string_view name;
  std::string_view message = {};
};

struct GraphSource;

struct AttributeSource : Named {
  // The attribute of the enclosing function that gives the value.
  std::string_view reference;
  std::vector<GraphSource> graphs;
};

struct NodeSource {
  std::string_view type;
  std::string_view domain;  // Empty for the standard one.
  std::string_view overload;
  std::string_view name;
  Names inputs;
  Names outputs;
  std::vector<AttributeSource> attributes;
  Names captures;  // Of all its graphs, each once.
  std::string rest;
};

struct GraphSource {
  std::string_view name;
  std::vector<NodeSource> nodes;  // Producers first.
  std::vector<Named> inputs;
  std::vector<Named> outputs;
  std::vector<Named> infos;
  std::vector<Named> initializers;
  std::vector<Named> sparse;
  Names captures;
  std::string rest;
};

struct Import {
  std::string_view domain;  // Empty for the standard one.
  int64_t version = 0;
};

struct FunctionSource {
  GraphSource body;
  std::vector<Import> imports;
  std::vector<AttributeSource> defaults;
};

absl::StatusOr<GraphSource> ParseGraph(std::string_view message);
absl::StatusOr<FunctionSource> ParseFunction(std::string_view message);
absl::StatusOr<Import> ParseImport(std::string_view message);

// For messages.
std::string Describe(const NodeSource& node);

}  // namespace graft::onnx

#endif  // GRAFT_LIB_ONNX_SOURCE_H_
