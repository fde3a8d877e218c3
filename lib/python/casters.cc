#include "lib/python/casters.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/ir/limits.h"

namespace graft::python {
namespace {

struct NumpyType {
  DType dtype;
  std::string_view name;
};
constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {DType::kBool, "bool"},
    {DType::kInt8, "int8"},
    {DType::kInt16, "int16"},
    {DType::kInt32, "int32"},
    {DType::kInt64, "int64"},
    {DType::kUInt8, "uint8"},
    {DType::kUInt16, "uint16"},
    {DType::kUInt32, "uint32"},
    {DType::kUInt64, "uint64"},
    {DType::kFloat16, "float16"},
    {DType::kFloat32, "float32"},
    {DType::kFloat64, "float64"},
    {DType::kComplex64, "complex64"},
    {DType::kComplex128, "complex128"},
});

constexpr std::array kExactnessNames = {"exact", "rounding", "lossy", "interface"};
constexpr std::array kReuseNames = {"overlapping", "disjoint"};
constexpr std::array kOrderNames = {"producers_first", "consumers_first"};
constexpr std::array kRepeatNames = {"once", "until_stable"};

template <typename Enum>
void ReadName(nb::handle from, std::span<const char* const> names, Enum& to) {
  const auto found = std::ranges::find(names, nb::cast<std::string_view>(from));
  if (found == names.end()) throw nb::cast_error();
  to = static_cast<Enum>(found - names.begin());
}

nb::object Numpy(const char* name) { return Import("numpy", name); }

const NumpyType* NumpyTypeOf(DType dtype) {
  const auto* found = std::ranges::find(kNumpyTypes, dtype, &NumpyType::dtype);
  return found == kNumpyTypes.end() ? nullptr : found;
}

nb::object ViewOf(const Tensor& tensor) {
  const nb::capsule owner(new Tensor(tensor),
                          [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  const std::span<const std::byte> bytes = tensor.bytes();
  const nb::ndarray<nb::numpy, const uint8_t> flat(bytes.data(), {bytes.size()}, owner);
  return nb::cast(flat, nb::rv_policy::reference).attr("view")(tensor.dtype());
}

// NumPy has no such elements, so this is a copy.
nb::object Widened(const Tensor& tensor) {
  if (auto ints = tensor.ToInts()) return Numpy("array")(*std::move(ints), "int8");
  if (auto floats = tensor.ToDoubles()) return Numpy("array")(*std::move(floats), "float32");
  nb::list strings;
  for (const std::string_view each : tensor.ToStrings().value_or(std::vector<std::string_view>()))
    strings.append(nb::bytes(each.data(), each.size()));
  return Numpy("array")(strings, "object");
}

// NOLINTNEXTLINE(misc-no-recursion): at most kMaxNesting deep.
Attr AttrOf(nb::handle from, int depth) {
  if (from.is_none()) return {};
  if (nb::isinstance<nb::bool_>(from)) return nb::cast<bool>(from);
  if (nb::isinstance<nb::int_>(from)) return nb::cast<int64_t>(from);
  if (nb::isinstance<nb::float_>(from)) return nb::cast<double>(from);
  if (nb::isinstance<nb::str>(from)) return nb::cast<std::string_view>(from);
  if (nb::isinstance<nb::bytes>(from)) {
    const auto bytes = nb::borrow<nb::bytes>(from);
    return std::string_view(bytes.c_str(), bytes.size());
  }
  if (nb::isinstance<Type>(from)) return nb::cast<Type>(from);
  if (nb::isinstance<GraphRef>(from)) return nb::cast<GraphRef>(from);
  if (depth > kMaxNesting) throw nb::cast_error();
  if (nb::isinstance(from, Numpy("generic"))) return AttrOf(from.attr("item")(), depth + 1);
  if (nb::isinstance(from, Numpy("ndarray"))) return nb::cast<Tensor>(from);
  if (!nb::isinstance<nb::list>(from) && !nb::isinstance<nb::tuple>(from)) throw nb::cast_error();
  std::vector<Attr> items;
  items.reserve(nb::len(from));
  for (const nb::handle item : from) items.push_back(AttrOf(item, depth + 1));
  return items;
}

}  // namespace

void FromPython(nb::handle from, DType& to) {
  // The text form's "i8" is NumPy's int64, so its names serve only for what NumPy lacks.
  if (nb::isinstance<nb::str>(from)) {
    const std::optional<DType> own = ParseDType(nb::cast<std::string_view>(from));
    if (own && NumpyTypeOf(*own) == nullptr) return void(to = *own);
    if (own && *own != DType::kBool) throw nb::cast_error();
  }
  const auto name = nb::cast<std::string>(Numpy("dtype")(from).attr("name"));
  const auto* found = std::ranges::find(kNumpyTypes, name, &NumpyType::name);
  if (found == kNumpyTypes.end()) throw nb::cast_error();
  to = found->dtype;
}

nb::object ToPython(const DType& from) {
  const NumpyType* type = NumpyTypeOf(from);
  return type != nullptr ? Numpy("dtype")(type->name) : Text(DTypeName(from));
}

void FromPython(nb::handle from, Shape& to) {
  if (from.is_none()) return void(to = Shape::Unranked());
  Dims dims;
  for (const auto size : nb::cast<std::vector<std::optional<int64_t>>>(from))
    dims.push_back(std::max(size.value_or(kDynamic), kDynamic));
  if (dims.size() > kMaxRank) throw nb::cast_error();
  to = std::move(dims);
}

nb::object ToPython(const Shape& from) {
  if (!from.has_rank()) return nb::none();
  nb::list sizes;
  for (const int64_t size : from.dims()) sizes.append(size < 0 ? nb::none() : nb::cast(size));
  return nb::tuple(sizes);
}

void FromPython(nb::handle from, Tensor& to) {
  nb::object array = Numpy("asarray")(from);
  auto dtype = nb::cast<DType>(array.attr("dtype"));
  // Python's own floats have no width, and a model's nearly always have this one.
  if (dtype == DType::kFloat64 && !nb::hasattr(from, "dtype")) dtype = DType::kFloat32;
  array = Numpy("asarray")(array, dtype, nb::arg("order") = "C");
  const auto dense = nb::cast<nb::ndarray<nb::ro>>(array);
  to = Tensor::Copy({dtype, nb::cast<Shape>(array.attr("shape"))},
                    {static_cast<const std::byte*>(dense.data()), dense.nbytes()});
}

nb::object ToPython(const Tensor& from) {
  if (from.is_opaque()) return nb::none();
  const nb::object flat = NumpyTypeOf(from.dtype()) == nullptr ? Widened(from)
                          : from.bytes().empty()               ? Numpy("empty")(0, from.dtype())
                                                               : ViewOf(from);
  nb::object array = flat.attr("reshape")(from.shape());
  array.attr("flags").attr("writeable") = false;
  return array;
}

void FromPython(nb::handle from, Attr& to) { to = AttrOf(from, 0); }

// NOLINTNEXTLINE(misc-no-recursion): as deep as the lists, which every reader bounds.
nb::object ToPython(const Attr& from) {
  using enum Attr::Kind;
  switch (from.kind()) {
    case kNone:
      return nb::none();
    case kBool:
      return nb::bool_(from.as_bool());
    case kInt:
      return nb::int_(from.as_int());
    case kFloat:
      return nb::float_(from.as_float());
    case kString: {
      nb::bytes bytes(from.as_string().data(), from.as_string().size());
      nb::str text = Text(from.as_string());
      if (text.attr("encode")().equal(bytes)) return text;
      return bytes;
    }
    case kType:
      return nb::cast(from.as_type(), nb::rv_policy::copy);
    case kTensor:
      return ToPython(from.as_tensor());
    case kGraph:
      return nb::cast(from.as_graph());
    default:
      nb::list items;
      for (const Attr& item : from.as_list()) items.append(ToPython(item));
      return items;
  }
}

void FromPython(nb::handle from, Attrs& to) {
  for (const nb::handle item : from.attr("items")())
    to.Set(nb::cast<std::string>(item[0]), nb::cast<Attr>(item[1]));
}

nb::object ToPython(const Attrs& from) {
  nb::dict all;
  for (const auto& [key, value] : from) all[Text(key)] = ToPython(value);
  return all;
}

void FromPython(nb::handle from, Exactness& to) { ReadName(from, kExactnessNames, to); }
void FromPython(nb::handle from, Reuse& to) { ReadName(from, kReuseNames, to); }
void FromPython(nb::handle from, Order& to) { ReadName(from, kOrderNames, to); }
void FromPython(nb::handle from, Repeat& to) { ReadName(from, kRepeatNames, to); }
nb::object ToPython(const Exactness& from) {
  return Text(kExactnessNames[static_cast<size_t>(from)]);
}
nb::object ToPython(const Reuse& from) { return Text(kReuseNames[static_cast<size_t>(from)]); }
nb::object ToPython(const Order& from) { return Text(kOrderNames[static_cast<size_t>(from)]); }
nb::object ToPython(const Repeat& from) { return Text(kRepeatNames[static_cast<size_t>(from)]); }

}  // namespace graft::python
