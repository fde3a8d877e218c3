// The generated view of the schema, and small helpers for its vectors and enums.

#ifndef GRAFT_LIB_TFLITE_WIRE_H_
#define GRAFT_LIB_TFLITE_WIRE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graft/ir/attr.h"
#include "graft/ir/type.h"
#include "tflite/schema_generated.h"

namespace graft::tflite {

inline constexpr uint32_t kSchemaVersion = 3;
inline constexpr int32_t kNoTensor = -1;

// Indexed by `schema::TensorType`.
inline constexpr std::array kDTypes = {
    DType::kFloat32, DType::kFloat16,    DType::kInt32,     DType::kUInt8,     DType::kInt64,
    DType::kString,  DType::kBool,       DType::kInt16,     DType::kComplex64, DType::kInt8,
    DType::kFloat64, DType::kComplex128, DType::kUInt64,    DType::kResource,  DType::kVariant,
    DType::kUInt32,  DType::kUInt16,     DType::kInt4,      DType::kBFloat16,  DType::kInt2,
    DType::kUInt4,   DType::kFloat8E4M3, DType::kFloat8E5M2};
static_assert(kDTypes.size() == static_cast<size_t>(schema::TensorType::MAX) + 1);

// Reads an absent vector as an empty one.
template <typename T>
const flatbuffers::Vector<T>& Items(const flatbuffers::Vector<T>* vector) {
  alignas(int64_t) static constexpr std::array<uint32_t, 2> kEmpty = {};
  return vector ? *vector : *reinterpret_cast<const flatbuffers::Vector<T>*>(kEmpty.data());
}

inline std::string_view Text(const flatbuffers::String* text) {
  return text ? text->string_view() : std::string_view();
}

template <typename T>
std::span<const std::byte> Bytes(const flatbuffers::Vector<T>* vector) {
  return {reinterpret_cast<const std::byte*>(Items(vector).Data()),
          Items(vector).size() * sizeof(T)};
}

// Files align vectors to only four bytes, which is too few to read wider elements in place.
template <typename T>
std::vector<T> Copy(const flatbuffers::Vector<T>* vector) {
  std::vector<T> elements(Items(vector).size());
  if (!elements.empty()) std::memcpy(elements.data(), vector->Data(), Bytes(vector).size());
  return elements;
}

template <typename T>
Attr IntsAttr(const flatbuffers::Vector<T>* vector) {
  return std::vector<int64_t>(Items(vector).begin(), Items(vector).end());
}

template <typename T>
flatbuffers::Offset<flatbuffers::Vector<T>> CreateInts(flatbuffers::FlatBufferBuilder& builder,
                                                       std::span<const int64_t> ints) {
  T* elements = nullptr;
  const auto vector = builder.CreateUninitializedVector(ints.size(), &elements);
  for (const int64_t number : ints) flatbuffers::WriteScalar(elements++, static_cast<T>(number));
  return vector;
}

}  // namespace graft::tflite

#endif  // GRAFT_LIB_TFLITE_WIRE_H_
