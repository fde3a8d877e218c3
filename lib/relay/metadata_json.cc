// The metadata section as JSON.

#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "absl/strings/str_replace.h"
#include "lib/relay/lexer.h"
#include "lib/relay/metadata.h"
#include "lib/support/strings.h"

namespace graft::relay {
namespace {

using nlohmann::json;
using Object = Metadata::Object;

// Empty members are left out, in both directions.
template <typename T>
void Load(const json& from, const char* name, T& member) {
  if (const auto found = from.find(name); found != from.end()) found->get_to(member);
}

template <typename T>
void Store(json& to, const char* name, const T& member) {
  if (!member.empty()) to[name] = member;
}

Object LoadObject(const json& from) {
  Object object;
  Load(from, "type_key", object.type_key);
  Load(from, "repr_str", object.repr_str);
  Load(from, "repr_b64", object.repr_b64);
  Load(from, "attrs", object.attrs);
  Load(from, "keys", object.keys);
  Load(from, "data", object.data);
  return object;
}

std::string StoreObject(const Object& object) {
  json to;
  to["type_key"] = object.type_key;
  Store(to, "repr_str", object.repr_str);
  Store(to, "repr_b64", object.repr_b64);
  Store(to, "attrs", object.attrs);
  Store(to, "keys", object.keys);
  Store(to, "data", object.data);
  return to.dump();
}

// Without the library's own prefix, and without the token, which may be all of a weight.
std::string Reason(const json::exception& error) {
  std::string_view message = error.what();
  message = message.substr(0, message.find("; last read"));
  const size_t dash = message.find(" - ");
  return std::string(message.substr(dash != std::string::npos ? dash + 3 : message.find(' ') + 1));
}

}  // namespace

absl::StatusOr<Metadata> Metadata::Parse(std::string_view json_text, size_t& error_offset) {
  error_offset = 0;
  Metadata metadata;
  size_t root = 0;
  try {
    // Unlike `json::parse`, a stream stops at the end of the object.
    std::istringstream stream(
        absl::StrReplaceAll(ToAbsl(json_text), {{ToAbsl(kNoBreakSpace), "  "}}));
    json document;
    stream >> document;
    document.at("root").get_to(root);
    metadata.objects_.clear();
    for (const json& object : document.at("nodes")) metadata.Add(LoadObject(object));
    Load(document, "b64ndarrays", metadata.arrays_);
    if (document.contains("attrs")) Load(document["attrs"], "tvm_version", metadata.version_);
  } catch (const json::parse_error& error) {
    error_offset = std::min(error.byte - 1, json_text.size());
    return Invalid("the metadata section is cut off or damaged: ", Reason(error));
  } catch (const json::exception& error) {
    return Invalid("the metadata section is not as TVM writes it: ", Reason(error));
  }
  if (root >= metadata.objects_.size()) return Invalid("the metadata section has no root");
  const Object map = std::exchange(metadata.objects_[root], {});
  if (map.keys.size() != map.data.size()) return Invalid("the metadata's root is not a map");
  for (size_t i = 0; i < map.keys.size(); ++i) metadata.lists_[map.keys[i]] = map.data[i];
  return metadata;
}

std::string Metadata::ToJson() const {
  Object root = {.type_key = "Map"};
  for (const auto& [key, position] : lists_) {
    root.keys.push_back(key);
    root.data.push_back(position);
  }
  std::string text = Cat("{\n  \"root\": ", objects_.size(), ",\n  \"nodes\": [\n");
  for (const Object& object : objects_) Append(text, "    ", StoreObject(object), ",\n");
  Append(text, "    ", StoreObject(root), "\n  ],\n  \"b64ndarrays\": [");
  for (const std::string& array : arrays_) {
    Append(text, &array == arrays_.data() ? "\n    " : ",\n    ", json(array).dump());
  }
  Append(text, "\n  ],\n  \"attrs\": {\"tvm_version\": ", json(version_).dump(), "}\n}\n");
  return text;
}

}  // namespace graft::relay
