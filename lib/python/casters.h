// The library's plain values as Python's own: tuples, dictionaries, strings and NumPy arrays.

#ifndef GRAFT_LIB_PYTHON_CASTERS_H_
#define GRAFT_LIB_PYTHON_CASTERS_H_

#include <nanobind/nanobind.h>
#include <nanobind/stl/chrono.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <exception>
#include <vector>

#include "graft/ir/attr.h"
#include "graft/rewrite/rewrite.h"
#include "lib/python/run.h"

namespace graft::python {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
// `FromPython` throws if the object is not of the kind.
#define GRAFT_CONVERTS(T)                  \
  void FromPython(nb::handle from, T& to); \
  nb::object ToPython(const T& from)
GRAFT_CONVERTS(DType);
GRAFT_CONVERTS(Shape);
GRAFT_CONVERTS(Tensor);
GRAFT_CONVERTS(Attr);
GRAFT_CONVERTS(Attrs);
GRAFT_CONVERTS(Exactness);
GRAFT_CONVERTS(Reuse);
GRAFT_CONVERTS(Order);
GRAFT_CONVERTS(Repeat);
#undef GRAFT_CONVERTS

// An argument that is one item, or any iterable of them.
template <typename T>
struct Several : std::vector<T> {};

}  // namespace graft::python

#define GRAFT_CASTER(T, name)                                                         \
  template <>                                                                         \
  struct nanobind::detail::type_caster<graft::T> {                                    \
    NB_TYPE_CASTER(graft::T, name)                                                    \
    bool from_python(handle from, uint32_t, cleanup_list*) noexcept {                 \
      try {                                                                           \
        return graft::python::FromPython(from, value), true;                          \
      } catch (const std::exception&) {                                               \
        return false;                                                                 \
      }                                                                               \
    }                                                                                 \
    static handle from_cpp(const graft::T& from, rv_policy, cleanup_list*) noexcept { \
      try {                                                                           \
        return graft::python::ToPython(from).release();                               \
      } catch (python_error & error) {                                                \
        return error.restore(), handle();                                             \
      } catch (const std::exception&) {                                               \
        return {};                                                                    \
      }                                                                               \
    }                                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

GRAFT_CASTER(DType, io_name("numpy.typing.DTypeLike", "numpy.dtype[typing.Any] | str"));
GRAFT_CASTER(Shape, io_name("collections.abc.Sequence[int | None] | None",
                            "tuple[int | None, ...] | None"));
GRAFT_CASTER(Tensor, io_name("numpy.typing.ArrayLike", "numpy.typing.NDArray[typing.Any]"));
GRAFT_CASTER(Attr, const_name("typing.Any"));
GRAFT_CASTER(Attrs, io_name("collections.abc.Mapping[str, typing.Any]", "dict[str, typing.Any]"));
GRAFT_CASTER(Exactness, const_name("typing.Literal['exact', 'rounding', 'lossy', 'interface']"));
GRAFT_CASTER(Reuse, const_name("typing.Literal['overlapping', 'disjoint']"));
GRAFT_CASTER(Order, const_name("typing.Literal['producers_first', 'consumers_first']"));
GRAFT_CASTER(Repeat, const_name("typing.Literal['once', 'until_stable']"));
#undef GRAFT_CASTER

template <typename T>
struct nanobind::detail::type_caster<graft::python::Several<T>> {
  NB_TYPE_CASTER(graft::python::Several<T>, make_caster<T>::Name +
                                                const_name(" | collections.abc.Iterable[") +
                                                make_caster<T>::Name + const_name("]"))
  bool from_python(handle from, uint32_t, cleanup_list*) noexcept {
    try {
      const bool is_one = isinstance<str>(from) || !hasattr(from, "__iter__");
      for (const handle item : is_one ? make_tuple(from) : borrow(from))
        value.push_back(cast<T>(item));
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }
};

#endif  // GRAFT_LIB_PYTHON_CASTERS_H_
