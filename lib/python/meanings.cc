// Meanings, as the data classes of `graft.meanings`, and the kit that is written on them.

#include <concepts>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "graft/meaning/kit.h"
#include "lib/python/binding.h"
#include "lib/python/well_formed.h"

namespace graft::python {
namespace {

// The members of each struct, in the order of its data class.
// clang-format off
auto Members(Bounds& s) { return std::tie(s.low, s.high); }
auto Members(Margin& s) { return std::tie(s.before, s.after); }
auto Members(Range& s) { return std::tie(s.begin, s.size, s.step, s.dropped); }
auto Members(Transpose& s) { return std::tie(s.input, s.permutation); }
auto Members(Reshape& s) { return std::tie(s.input, s.shape); }
auto Members(Slice& s) { return std::tie(s.input, s.ranges, s.like); }
auto Members(Gather& s) { return std::tie(s.input, s.axis, s.indices, s.arrangement, s.depth); }
auto Members(Tile& s) { return std::tie(s.input, s.repeats); }
auto Members(Pad& s) { return std::tie(s.input, s.margins, s.fill); }
auto Members(Concat& s) { return std::tie(s.inputs, s.axis, s.stacks); }
auto Members(Split& s) { return std::tie(s.input, s.axis, s.unstacks); }
auto Members(Cast& s) { return std::tie(s.input, s.dtype); }
auto Members(Arithmetic& s) { return std::tie(s.kind, s.operands, s.factor); }
auto Members(Clamp& s) { return std::tie(s.input, s.bounds); }
auto Members(Reduce& s) { return std::tie(s.kind, s.input, s.axes, s.keeps_dims); }
auto Members(MatMul& s) { return std::tie(s.a, s.b, s.transposes_a, s.transposes_b); }
auto Members(Linear& s) {
  return std::tie(s.input, s.weights, s.bias, s.like, s.input_axis, s.output_axis,
                  s.weights_output_axis, s.weights_input_axis, s.inputs, s.outputs, s.groups,
                  s.inputs_span_groups, s.pads, s.takes_bias);
}
// clang-format on

template <typename T>
concept Struct = requires(T& value) { Members(value); };
template <typename T>
concept Kinded = requires { typename T::Kind; };
template <typename T>
concept Kind = std::same_as<T, Arithmetic::Kind> || std::same_as<T, Reduce::Kind>;

// The name in `graft.meanings`.
template <typename T>
constexpr std::string_view kClassOf = T::kName;
template <>
constexpr std::string_view kClassOf<Bounds> = "Bounds";
template <>
constexpr std::string_view kClassOf<Margin> = "Margin";
template <>
constexpr std::string_view kClassOf<Range> = "Range";

template <typename T>
nb::object ClassOf() {
  if constexpr (std::same_as<T, Arithmetic::Kind>) {
    return ClassOf<Arithmetic>().attr("Kind");
  } else if constexpr (std::same_as<T, Reduce::Kind>) {
    return ClassOf<Reduce>().attr("Kind");
  } else {
    return Import("graft.meanings", std::string(kClassOf<T>).c_str());
  }
}

template <typename T>
nb::object Export(const HomePtr& home, const T& from) {
  if constexpr (Struct<T>) {
    T copy = from;  // `Members` gives references for writing.
    return std::apply([&](const auto&... member) { return ClassOf<T>()(Export(home, member)...); },
                      Members(copy));
  } else if constexpr (std::derived_from<T, internal::Handle>) {
    return nb::cast(HoldIfAny(home, from));
  } else if constexpr (std::same_as<T, Permutation>) {
    return Export(home, from.axes());
  } else if constexpr (std::ranges::range<T>) {
    nb::list items;
    for (const auto& item : from) items.append(Export(home, item));
    return items;
  } else if constexpr (Kind<T>) {
    return ClassOf<T>()(static_cast<int>(from));
  } else {
    return nb::cast(from);
  }
}

template <typename T>
void Fill(nb::handle from, T& to) {
  if constexpr (Struct<T>) {
    const nb::object names = ClassOf<T>().attr("__match_args__");
    size_t next = 0;
    std::apply([&](auto&... member) { (Fill(nb::getattr(from, names[next++]), member), ...); },
               Members(to));
  } else if constexpr (std::same_as<T, Value>) {
    to = ValuesOf({nb::cast<Operands::value_type>(from)})[0];
  } else if constexpr (std::same_as<T, Node>) {
    to = from.is_none() ? Node() : *nb::cast<HeldNode>(from);
  } else if constexpr (std::same_as<T, Permutation>) {
    Dims axes;
    Fill(from, axes);
    const std::optional<Permutation> permutation = Permutation::Of(std::move(axes));
    if (!permutation) throw nb::value_error("a permutation has each axis once");
    to = *permutation;
  } else if constexpr (std::ranges::range<T>) {
    for (const nb::handle item : from) Fill(item, to.emplace_back());
  } else if constexpr (Kind<T>) {
    to = static_cast<T>(nb::cast<int>(ClassOf<T>()(from).attr("value")));
  } else if (!nb::try_cast(from, to)) {
    throw nb::type_error(nb::str("{!r} does not suit that field").format(from).c_str());
  }
}

template <typename M>
nb::object Extract(const HomePtr& home, Node node) {
  const std::optional<M> meaning = As<M>(node);
  return meaning ? Export(home, *meaning) : nb::none();
}

// What can be done with one meaning.
struct Binder {
  nb::object (*type)();
  nb::object (*extract)(const HomePtr&, Node);
  Pattern (*is_a)(const std::vector<Pattern>& operands, nb::handle kinds);
  Value (*build)(const HeldEdit&, nb::handle);
};

template <typename M>
Pattern PatternFor(const std::vector<Pattern>& operands, nb::handle kinds) {
  uint64_t bits = internal::kAnyKind;
  if constexpr (Kinded<M>) {
    std::vector<typename M::Kind> wanted;
    Fill(kinds, wanted);
    if (!wanted.empty()) bits = 0;
    for (const auto kind : wanted) bits |= uint64_t{1} << static_cast<unsigned>(kind);
  }
  const OpPattern op = internal::OpFor(&internal::kMeaningId<M>, bits);
  return extract<&As<M>>(op(operands), "a plain " + std::string(M::kName));
}

template <typename M>
Value BuildFrom(const HeldEdit& edit, nb::handle given) {
  M wanted;
  Fill(given, wanted);
  // A value that could not be built is null, and the rule then declines whatever follows.
  if (!edit->status().ok()) return {};
  if (!IsWellFormed(wanted))
    throw nb::value_error(nb::str("the fields of {!r} do not fit together").format(given).c_str());
  return Build(*edit, wanted);
}

template <typename M>
constexpr Binder kBinder = {ClassOf<M>, Extract<M>, PatternFor<M>, BuildFrom<M>};

const Binder& BinderOf(nb::handle type) {
  for (const Binder* binder :
       {&kBinder<Transpose>, &kBinder<Reshape>, &kBinder<Slice>, &kBinder<Gather>, &kBinder<Tile>,
        &kBinder<Pad>, &kBinder<Concat>, &kBinder<Split>, &kBinder<Cast>, &kBinder<Arithmetic>,
        &kBinder<Clamp>, &kBinder<Reduce>, &kBinder<MatMul>, &kBinder<Linear>}) {
    if (binder->type().is(type)) return *binder;
  }
  throw nb::type_error("that is no class of graft.meanings");
}

void BindKit(nb::module_& m) {
  using P = const HeldPattern&;
  m.def(
      "floats", [] { return HeldPattern{kit::floats()}; },
      "A float constant, which may be stored as float16.");
  m.def(
      "scalar",
      [](std::optional<double> value) {
        return HeldPattern{value ? kit::scalar(*value) : kit::scalar()};
      },
      "value"_a = nb::none(), "A float constant with one element, and that value.");
  m.def(
      "arithmetic",
      [](nb::handle given, P a, const std::optional<HeldPattern>& b) {
        Arithmetic::Kind kind = {};
        Fill(given, kind);
        return b ? HeldPattern::Over(kit::arithmetic(kind, a.pattern, b->pattern),
                                     HeldPattern::kNode, {a, *b})
                 : HeldPattern::Over(kit::arithmetic(kind, a.pattern), HeldPattern::kNode, {a});
      },
      "kind"_a, "a"_a, "b"_a = nb::none(), "Float32 arithmetic without a clamp, in any dialect.");
}

}  // namespace

void BindMeanings(nb::module_& m) {
  m.def(
      "is_a",
      [](nb::handle type, const std::vector<HeldPattern>& operands, nb::handle kinds) {
        const Binder& binder = BinderOf(type);
        HeldPattern pattern = HeldPattern::Over(binder.is_a(PatternsOf(operands), kinds),
                                                HeldPattern::kNode, operands);
        pattern.extract = binder.extract;
        return pattern;
      },
      "meaning"_a, "operands"_a, "kinds"_a);
  m.def(
      "as_a",
      [](nb::handle type, const HeldNode& node) {
        return BinderOf(type).extract(node.home(), *node);
      },
      "meaning"_a, "node"_a);
  m.def(
      "build",
      [](const HeldEdit& edit, nb::handle wanted) {
        const Value value = BinderOf(wanted.type()).build(edit, wanted);
        CheckStaged(*edit);
        return Hold(edit.home(), value);
      },
      "edit"_a, "wanted"_a);
  BindKit(m);
}

}  // namespace graft::python
