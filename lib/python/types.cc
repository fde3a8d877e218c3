// Types, and the other small values that belong to no graph.

#include <algorithm>
#include <string>
#include <utility>

#include "lib/python/binding.h"

namespace graft::python {
namespace {

void BindQuantization(nb::module_& m) {
  nb::class_<Quantization>(m, "Quantization",
                           "real = scale * (stored - zero_point), with one pair for the tensor or "
                           "one per slice of `axis`.")
      .def(
          "__init__",
          [](Quantization* self, std::vector<float> scales, std::vector<int64_t> zero_points,
             int axis) {
            if (scales.empty() || scales.size() != zero_points.size())
              throw nb::value_error("there must be scales, and a zero point for each");
            new (self) Quantization{std::move(scales), std::move(zero_points), axis};
          },
          "scales"_a, "zero_points"_a, "axis"_a = 0)
      .def_ro("scales", &Quantization::scales)
      .def_ro("zero_points", &Quantization::zero_points)
      .def_ro("axis", &Quantization::axis)
      .def(
          "__eq__", [](const Quantization& a, const Quantization& b) { return a == b; },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"));
}

void BindType(nb::module_& m) {
  nb::class_<Type>(m, "Type",
                   "An element type, a shape and perhaps quantization. None is a size, or a whole "
                   "shape, that is not known.")
      .def(
          "__init__",
          [](Type* self, DType dtype, Shape shape, std::optional<Quantization> quantization) {
            const Type plain(dtype, std::move(shape));
            new (self)
                Type(quantization ? plain.WithQuantization(*std::move(quantization)) : plain);
          },
          "dtype"_a, "shape"_a.none(), "quantization"_a = nb::none())
      .def_prop_ro("dtype", &Type::dtype, "NumPy's, or a name such as 'i4' where that has none.")
      .def_prop_ro("shape", &Type::shape)
      .def_prop_ro("rank", &Type::rank, "-1 if it is not known.")
      .def_prop_ro("is_quantized", &Type::is_quantized)
      .def_prop_ro("quantization",
                   [](const Type& self) {
                     return self.is_quantized() ? std::optional(*self.quantization())
                                                : std::nullopt;
                   })
      .def("with_shape", &Type::WithShape, "shape"_a.none())
      .def(
          "__eq__", [](const Type& a, const Type& b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", &Type::Hash)
      .def("__repr__", [](const Type& self) { return Text(ToString(self)); });
}

}  // namespace

void BindTypes(nb::module_& m) {
  BindQuantization(m);
  BindType(m);
  nb::class_<GraphRef>(m, "GraphRef", "As an attribute, it names a graph of the module.")
      .def(nb::init<int>(), "index"_a)
      .def_ro("index", &GraphRef::index)
      .def("__repr__", [](GraphRef self) { return "@" + std::to_string(self.index); });

  using enum Trait;
  nb::enum_<Trait>(m, "Trait", nb::is_flag(), "What holds for every use of an operator.")
      .value("PURE", kPure)
      .value("COMMUTATIVE", kCommutative)
      .value("ELEMENTWISE", kElementwise)
      .value("MOVES_DATA", kMovesData)
      .value("RESHAPES", kReshapes)
      .value("DECOMPRESSES", kDecompresses)
      .value("RUNS_GRAPHS", kRunsGraphs)
      .value("CALL", kCall)
      .value("CONDITIONAL", kConditional)
      .value("LOOP", kLoop)
      .value("QUANTIZES", kQuantizes);
}

}  // namespace graft::python
