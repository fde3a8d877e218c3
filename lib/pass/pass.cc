#include "graft/pass/pass.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "graft/ir/status.h"
#include "lib/support/closest.h"
#include "lib/support/strings.h"

namespace graft {
namespace {

constexpr int kFirstFreeIndex = 1000;

}  // namespace

std::string FlagName(const Pass& pass, const PassOption& option) {
  std::string flag;
  for (size_t i = 0; i < pass.name.size(); ++i) {
    const char letter = pass.name[i];
    if (i > 0 && absl::ascii_isupper(letter) && !absl::ascii_isupper(pass.name[i - 1])) flag += '-';
    flag += absl::ascii_tolower(letter);
  }
  return Cat(flag, "-", option.name);
}

Exactness ExactnessOf(const Pass& pass) {
  Exactness exactness = Exactness::kExact;
  for (const Stage& stage : pass.stages) {
    exactness = std::max(exactness, stage.exactness);
    for (const Rule& rule : stage.rules) exactness = std::max(exactness, rule.options().exactness);
  }
  return exactness;
}

bool AppliesTo(const Pass& pass, std::string_view dialect) {
  return std::ranges::any_of(pass.stages, [&](const Stage& stage) {
    return stage.dialect.empty() || stage.dialect == dialect;
  });
}

absl::Status PassRegistry::Register(Pass pass) {
  if (pass.name.empty() || !absl::ascii_isalpha(pass.name[0]) ||
      !std::ranges::all_of(pass.name, absl::ascii_isalnum)) {
    return Invalid("\"", pass.name, "\" cannot name a pass: use a letter, then letters and digits");
  }
  const auto is_named = [&](const std::string& name) {
    return std::ranges::any_of(passes_,
                               [&](const auto& entry) { return entry.second.name == name; });
  };
  if (pass.gives_way && is_named(pass.name)) return absl::OkStatus();
  const auto yields = [&](const auto& entry) {
    return entry.second.gives_way && entry.second.name == pass.name;
  };
  if (is_named(pass.name) && std::ranges::none_of(passes_, yields)) {
    return absl::AlreadyExistsError(Cat("the pass ", pass.name, " is already registered"));
  }
  for (const std::string& hook : pass.post_hooks) {
    if (is_named(hook)) continue;
    return Invalid("the post hook ", hook, " of ", pass.name,
                   " is not registered before it; hooks cannot form a cycle");
  }
  for (const PassOption& option : pass.options) {
    const Attr::Kind kind = option.default_value.kind();
    if (kind == Attr::Kind::kBool || kind == Attr::Kind::kInt || kind == Attr::Kind::kString)
      continue;
    return Invalid("the option ", option.name, " of ", pass.name,
                   " needs a bool, an integer or a string as its default");
  }
  int index = pass.index.value_or(kFirstFreeIndex);
  while (!pass.index && passes_.contains(index)) ++index;
  if (index < 0) return Invalid("the pass ", pass.name, " has a negative index");
  if (const auto taken = passes_.find(index); taken != passes_.end() && !yields(*taken)) {
    return absl::AlreadyExistsError(Cat("the index ", index, " belongs to ", taken->second.name));
  }
  std::erase_if(passes_, yields);
  pass.index = index;
  passes_.emplace(index, std::move(pass));
  return absl::OkStatus();
}

absl::Status PassRegistry::Extend(Pass more) {
  GRAFT_ASSIGN_OR_RETURN(const Pass* found, Find(more.name));
  if (!more.options.empty()) return Invalid("an extension of ", more.name, " cannot add options");
  for (const std::string& name : more.post_hooks) {
    GRAFT_ASSIGN_OR_RETURN(const Pass* hook, Find(name));
    if (hook == found || !hook->post_hooks.empty()) {
      return Invalid("the post hook ", name, " of ", more.name, " could form a cycle");
    }
  }
  Pass& pass = passes_[*found->index];
  std::ranges::move(more.stages, std::back_inserter(pass.stages));
  std::ranges::move(more.post_hooks, std::back_inserter(pass.post_hooks));
  return absl::OkStatus();
}

absl::StatusOr<const Pass*> PassRegistry::Find(std::string_view name_or_index) const {
  if (int index = 0; absl::SimpleAtoi(ToAbsl(name_or_index), &index)) {
    if (const auto found = passes_.find(index); found != passes_.end()) return &found->second;
    return absl::NotFoundError(Cat("there is no pass with the index ", index));
  }
  std::vector<std::string_view> names;
  for (const auto& [index, pass] : passes_) {
    if (pass.name == name_or_index) return &pass;
    names.emplace_back(pass.name);
  }
  return absl::NotFoundError(
      Cat("there is no pass named \"", name_or_index, "\"", DidYouMean(name_or_index, names)));
}

std::vector<const Pass*> PassRegistry::passes() const {
  std::vector<const Pass*> passes;
  passes.reserve(passes_.size());
  for (const auto& [index, pass] : passes_) passes.push_back(&pass);
  return passes;
}

}  // namespace graft
