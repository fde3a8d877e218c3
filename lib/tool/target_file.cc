#include "graft/tool/target_file.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "graft/ir/status.h"
#include "graft/rewrite/meaning.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"
#include "lib/tool/condition.h"

namespace graft::tool {
namespace {

using TargetJson = nlohmann::json;

absl::Status CheckKeys(const TargetJson& object, const std::vector<std::string_view>& known) {
  if (!object.is_object()) return Invalid("an object is needed, not ", object.type_name());
  for (const auto& [key, value] : object.get_ref<const TargetJson::object_t&>()) {
    if (std::ranges::count(known, key) == 0) {
      return Invalid("there is no key \"", key, "\"", DidYouMean(key, known));
    }
  }
  return absl::OkStatus();
}

TargetJson AsList(const TargetJson& json) {
  return json.is_array() ? json : TargetJson::array({json});
}

// `like` is the attribute's default, or none.
Attr ToAttr(const TargetJson& json, const Attr& like) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) return json.get<std::vector<int64_t>>();
  const auto number = json.get<double>();
  const bool is_whole = std::abs(number) < 0x1p53 && number == std::trunc(number);
  if (!is_whole || like.kind() == Attr::Kind::kFloat) return number;
  return json.get<int64_t>();
}

Target::Requirement DynamicOnlyAlong(const std::vector<int64_t>& axes) {
  const auto fits = [=](const Type& type) {
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape()[axis] == kDynamic && std::ranges::count(axes, axis) == 0) return false;
    }
    return type.rank() >= 0;
  };
  return {axes.empty() ? "static shapes"
                       : Cat("static shapes, but for the axes ", ToString(Attr(axes))),
          [=](const OpCall& call) {
            const auto is_fine = [&](const OpCall::Operand& x) { return !x.type || fits(*x.type); };
            return std::ranges::all_of(call.operands, is_fine) &&
                   std::ranges::all_of(call.results, fits);
          }};
}

// `op` is null for a custom operator or a prefix.
absl::StatusOr<Target::Form> ReadForm(const TargetJson& json, const OpDef* op) {
  GRAFT_RETURN_IF_ERROR(CheckKeys(
      json, {"types", "min_rank", "max_rank", "attributes", "constants", "dynamic_axes", "needs"}));
  Target::Form form;
  form.types = json.value("types", form.types);
  form.min_rank = json.value("min_rank", form.min_rank);
  form.max_rank = json.value("max_rank", form.max_rank);
  form.constants = json.value("constants", form.constants);
  for (const auto& [key, values] : json.value("attributes", TargetJson::object_t())) {
    if (op != nullptr && op->is_attr_name != nullptr && !op->is_attr_name(key)) {
      return Invalid("there is no attribute ", key);
    }
    std::vector<Attr> allowed;
    for (const TargetJson& value : AsList(values)) {
      allowed.push_back(ToAttr(value, op != nullptr ? op->defaults[key] : Attr()));
    }
    form.attrs.Set(key, std::move(allowed));
  }
  if (json.contains("dynamic_axes"))
    form.requirements.push_back(DynamicOnlyAlong(json["dynamic_axes"]));
  TargetJson needs = json.value("needs", TargetJson::array());
  if (needs.is_string()) needs = AsList(needs);
  for (const auto& need : needs.items()) {
    const auto condition = need.value().get<std::string>();
    GRAFT_ASSIGN_OR_RETURN(auto holds, ParseCondition(condition, op));
    form.requirements.push_back({needs.is_object() ? need.key() : condition, std::move(holds)});
  }
  return form;
}

absl::Status ReadOperator(const std::string& name, const TargetJson& forms,
                          const TargetJson& defaults, const Registry& ops, Target& target) try {
  const OpDef* op = ops.Find(name);
  const auto is_custom = [&](const Dialect* dialect) {
    return !dialect->custom_prefix.empty() && name.starts_with(dialect->custom_prefix);
  };
  if (op == nullptr && !name.ends_with('*') && std::ranges::none_of(Dialects(ops), is_custom)) {
    std::vector<std::string_view> known;
    for (const OpDef* def : ops.ops()) known.emplace_back(def->name);
    return Invalid("there is no such operator", DidYouMean(name, known));
  }
  if (AsList(forms).empty()) target.Refuse({name});
  for (TargetJson json : AsList(forms)) {
    if (json.is_object()) json.insert(defaults.begin(), defaults.end());
    GRAFT_ASSIGN_OR_RETURN(Target::Form form, ReadForm(json, op));
    GRAFT_RETURN_IF_ERROR(target.Allow({name}, std::move(form)));
  }
  return absl::OkStatus();
} catch (const TargetJson::exception& error) {
  return Invalid(error.what());
}

}  // namespace

absl::StatusOr<Target> ParseTarget(std::string_view json, std::string name,
                                   const Registry& ops) try {
  // Copying a value recurses on its depth.
  constexpr int kDeepest = 16;
  bool is_too_deep = false;
  const auto watch_depth = [&](int depth, auto /*event*/, const TargetJson& /*value*/) {
    is_too_deep |= depth > kDeepest;
    return !is_too_deep;
  };
  const TargetJson root =
      TargetJson::parse(json, watch_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  if (is_too_deep) return Invalid("it is nested more than ", kDeepest, " deep");
  GRAFT_RETURN_IF_ERROR(CheckKeys(root, {"name", "defaults", "operators"}));
  Target target(root.value("name", std::move(name)));
  for (const OpDef* op : ops.ops()) {  // To a format, a variable is a tensor and no operator.
    if (op->has(Trait::kStorage) && op->has(Trait::kMutableResult))
      GRAFT_RETURN_IF_ERROR(target.Allow({op->name}, {}));
  }
  const TargetJson defaults = root.value("defaults", TargetJson::object_t());
  for (const auto& [names, forms] : root.at("operators").get<TargetJson::object_t>()) {
    for (const absl::string_view op : absl::StrSplit(names, ',')) {
      const std::string op_name(absl::StripAsciiWhitespace(op));
      if (const absl::Status status = ReadOperator(op_name, forms, defaults, ops, target);
          !status.ok())
        return Within(status, op_name);
    }
  }
  return target;
} catch (const TargetJson::exception& error) {
  return Invalid(error.what());
}

}  // namespace graft::tool
