#include "lib/tool/condition.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "graft/ir/status.h"
#include "lib/support/strings.h"

namespace graft::tool {
namespace {

constexpr double kNotKnown = std::numeric_limits<double>::quiet_NaN();

using Quantity = std::function<double(const OpCall&)>;
using Test = std::function<bool(const OpCall&)>;

struct Relation {
  std::string_view sign;
  bool if_less, if_equal, if_greater;

  bool Holds(double a, double b) const {
    return a < b ? if_less : a > b ? if_greater : a != b || if_equal;
  }
};
constexpr std::array<Relation, 6> kRelations = {{{"<=", true, true, false},
                                                 {">=", false, true, true},
                                                 {"==", false, true, false},
                                                 {"!=", true, false, true},
                                                 {"<", true, false, false},
                                                 {">", false, false, true}}};

double IfKnown(int64_t size) { return size < 0 ? kNotKnown : static_cast<double>(size); }

double SizeAlong(const Shape& shape, int axis) {
  if (shape.rank() < 0) return kNotKnown;
  return axis < -shape.rank() || axis >= shape.rank() ? 1 : IfKnown(shape[axis]);
}

double ElementOf(const Tensor* tensor, int64_t index) {
  const std::vector<double> elements =
      (tensor != nullptr ? *tensor : Tensor()).ToDoubles().value_or(std::vector<double>());
  if (index < 0) index += std::ssize(elements);
  return index >= 0 && index < std::ssize(elements) ? elements[index] : kNotKnown;
}

double NumberIn(const Attr& attr) {
  if (attr.kind() == Attr::Kind::kBool) return attr.as_bool() ? 1 : 0;
  if (attr.kind() == Attr::Kind::kInt) return static_cast<double>(attr.as_int());
  return attr.kind() == Attr::Kind::kFloat ? attr.as_float() : kNotKnown;
}

// Without parentheses, nothing nests.
class ConditionParser {
 public:
  ConditionParser(std::string_view text, const OpDef* op) : rest_(text), op_(op) {}

  absl::StatusOr<Test> Parse() {
    std::vector<std::vector<Test>> cases(1);
    for (;;) {
      GRAFT_RETURN_IF_ERROR(AddComparisons(cases.back()));
      if (Take("or")) {
        cases.emplace_back();
      } else if (!Take("and")) {
        break;
      }
    }
    if (!rest_.empty()) return Expected("\"and\", \"or\" or the end");
    return [cases = std::move(cases)](const OpCall& call) {
      return std::ranges::any_of(cases, [&](const std::vector<Test>& tests) {
        return std::ranges::all_of(tests, [&](const Test& test) { return test(call); });
      });
    };
  }

 private:
  absl::Status Expected(std::string_view what) const {
    return Invalid(what, " is needed ", rest_.empty() ? "at the end" : Cat("at \"", rest_, "\""));
  }

  bool Take(std::string_view token) {
    rest_ = ToStd(absl::StripLeadingAsciiWhitespace(ToAbsl(rest_)));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  template <typename T>
  std::optional<T> TakeNumber() {
    if (!Take("") || rest_.empty() || absl::ascii_isalpha(rest_[0])) return std::nullopt;
    T number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  std::string TakeWord(bool (*belongs)(unsigned char)) {
    std::string word;
    for (; !rest_.empty() && (belongs(rest_[0]) || rest_[0] == '_'); rest_.remove_prefix(1))
      word += rest_[0];
    return word;
  }

  // One for "a < b", and two for "a < b < c".
  absl::Status AddComparisons(std::vector<Test>& tests) {
    GRAFT_ASSIGN_OR_RETURN(Quantity left, Sum());
    for (bool is_first = true;; is_first = false) {
      const auto* relation =
          std::ranges::find_if(kRelations, [&](const Relation& each) { return Take(each.sign); });
      if (relation == kRelations.end())
        return is_first ? Expected("a comparison") : absl::OkStatus();
      GRAFT_ASSIGN_OR_RETURN(const Quantity right, Sum());
      tests.emplace_back(
          [=](const OpCall& call) { return relation->Holds(left(call), right(call)); });
      left = right;
    }
  }

  absl::StatusOr<Quantity> Sum() {
    std::vector<std::pair<double, std::vector<Quantity>>> products = {{1, {}}};
    for (;;) {
      GRAFT_ASSIGN_OR_RETURN(Quantity factor, Term());
      products.back().second.push_back(std::move(factor));
      if (Take("*")) continue;
      const bool adds = Take("+");
      if (!adds && !Take("-")) break;
      products.emplace_back().first = adds ? 1 : -1;
    }
    return [products = std::move(products)](const OpCall& call) {
      double sum = 0;
      for (const auto& [sign, factors] : products) {
        double product = sign;
        for (const Quantity& factor : factors) product *= factor(call);
        sum += product;
      }
      return sum;
    };
  }

  absl::StatusOr<int> Index() {
    const std::optional<int> index = Take("[") ? TakeNumber<int>() : std::nullopt;
    if (index && Take("]")) return *index;
    return Expected("an index in brackets, .shape[AXIS], .rank or .size");
  }

  absl::StatusOr<Quantity> Term() {
    if (const std::optional<double> number = TakeNumber<double>())
      return [=](const OpCall&) { return *number; };
    std::string name = TakeWord(absl::ascii_isalpha);
    if (name == "in" || name == "out") {
      const bool has_position = !rest_.empty() && absl::ascii_isdigit(rest_[0]);
      const std::optional<int> position = has_position ? TakeNumber<int>() : std::nullopt;
      if (position) return OfValue(name == "out", *position);
    }
    if (name.empty()) return Expected("a number, an attribute, in0 or out0");
    name += TakeWord(absl::ascii_isalnum);
    if (op_ != nullptr && op_->is_attr_name != nullptr && !op_->is_attr_name(name))
      return Invalid("there is no attribute ", name);
    if (op_ != nullptr && !op_->defaults[name].is_none() &&
        std::isnan(NumberIn(op_->defaults[name])))
      return Invalid(name, " is no number, so it belongs under \"attributes\"");
    return [=](const OpCall& call) { return NumberIn(call.attr(name)); };
  }

  absl::StatusOr<Quantity> OfValue(bool is_result, int position) {
    const auto shape = [=](const OpCall& call) {
      if (!is_result) return call.type(position).shape();
      return position < std::ssize(call.results) ? call.results[position].shape()
                                                 : Shape::Unranked();
    };
    if (Take(".rank")) return [=](const OpCall& call) { return IfKnown(shape(call).rank()); };
    if (Take(".size"))
      return [=](const OpCall& call) { return IfKnown(shape(call).num_elements()); };
    const bool is_axis = Take(".shape");
    if (is_result && !is_axis) return Expected(".shape[AXIS], .rank or .size");
    GRAFT_ASSIGN_OR_RETURN(const int index, Index());
    if (is_axis) return [=](const OpCall& call) { return SizeAlong(shape(call), index); };
    return [=](const OpCall& call) { return ElementOf(call.value(position), index); };
  }

  std::string_view rest_;
  const OpDef* op_;
};

}  // namespace

absl::StatusOr<Test> ParseCondition(std::string_view text, const OpDef* op) {
  absl::StatusOr<Test> test = ConditionParser(text, op).Parse();
  return test.ok() ? test : Within(test.status(), "in \"", text, "\"");
}

}  // namespace graft::tool
