// Options as flexbuffers.

#include <cstdint>
#include <vector>

#include "flatbuffers/flexbuffers.h"
#include "graft/ir/limits.h"
#include "graft/ir/status.h"
#include "graft/tflite/kit.h"
#include "lib/support/strings.h"

namespace graft::tflite {
namespace {

// NOLINTBEGIN(misc-no-recursion): to at most kMaxNesting.
absl::Status Encode(const Attr& value, flexbuffers::Builder& builder, int depth) {
  using enum Attr::Kind;
  if (value.kind() == kBool) {
    builder.Bool(value.as_bool());
  } else if (value.kind() == kInt) {
    builder.Int(value.as_int());
  } else if (value.kind() == kFloat) {
    builder.Double(value.as_float());
  } else if (value.kind() == kString) {
    builder.String(std::string(value.as_string()));
  } else if ((value.kind() == kInts || value.kind() == kList) && depth < kMaxNesting) {
    const size_t start = builder.StartVector();
    for (const Attr& item : value.as_list())
      GRAFT_RETURN_IF_ERROR(Encode(item, builder, depth + 1));
    builder.EndVector(start, /*typed=*/false, /*fixed=*/false);
  } else {
    return Invalid("a flexbuffer cannot hold ", ToString(value));
  }
  return absl::OkStatus();
}

// `budget` ends a list that names one part again and again.
absl::StatusOr<Attr> Decode(const flexbuffers::Reference& value, int64_t& budget, int depth) {
  budget -= value.IsString() ? 1 + value.AsString().size() : 1;
  if (budget < 0 || depth > kMaxNesting) {
    return Invalid("it nests or repeats too much");
  }
  if (value.IsBool()) return Attr(value.AsBool());
  if (value.IsIntOrUint()) return Attr(value.AsInt64());
  if (value.IsFloat()) return Attr(value.AsDouble());
  if (value.IsString()) return Attr(value.AsString().str());
  const auto list = [&](const auto& items) -> absl::StatusOr<Attr> {
    std::vector<Attr> all;
    for (size_t i = 0; i < items.size(); ++i) {
      GRAFT_ASSIGN_OR_RETURN(all.emplace_back(), Decode(items[i], budget, depth + 1));
    }
    return Attr(all);
  };
  if (value.IsUntypedVector()) return list(value.AsVector());
  if (value.IsTypedVector()) return list(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return list(value.AsFixedTypedVector());
  return Invalid("it is no bool, number, string or list");
}
// NOLINTEND(misc-no-recursion)

}  // namespace

absl::StatusOr<std::string> EncodeOptions(const Attrs& options) {
  flexbuffers::Builder builder;
  const size_t start = builder.StartMap();
  for (const auto& [key, value] : options) {
    if (key.find('\0') != std::string::npos) return Invalid("a key holds a null byte");
    builder.Key(key);
    if (const absl::Status status = Encode(value, builder, 0); !status.ok())
      return Within(status, key);
  }
  builder.EndMap(start);
  builder.Finish();
  return std::string(builder.GetBuffer().begin(), builder.GetBuffer().end());
}

absl::StatusOr<Attrs> DecodeOptions(std::string_view bytes) {
  const std::vector<uint8_t> aligned(bytes.begin(), bytes.end());
  if (!flexbuffers::VerifyBuffer(aligned.data(), aligned.size()) ||
      !flexbuffers::GetRoot(aligned).IsMap()) {
    return Invalid("the options are not a flexbuffer map");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  int64_t budget = 64 * std::ssize(bytes);
  Attrs options;
  for (size_t i = 0; i < map.size(); ++i) {
    const std::string_view key = map.Keys()[i].AsKey();
    const absl::StatusOr<Attr> value = Decode(map.Values()[i], budget, 0);
    if (!value.ok()) return Within(value.status(), key);
    options.Set(key, *value);
  }
  return options;
}

}  // namespace graft::tflite
