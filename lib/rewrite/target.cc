#include "graft/rewrite/target.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/status.h"
#include "lib/ir/by_operator.h"
#include "lib/ir/call_view.h"
#include "lib/rewrite/signature.h"
#include "lib/support/strings.h"

namespace graft {
namespace internal {

struct ParsedForm {
  Target::Form form;
  Signature signature;
};

}  // namespace internal

namespace {

using internal::ParsedForm;
using internal::Signature;
using Forms = absl::InlinedVector<const ParsedForm*, 4>;

bool IsAllowed(const Attr& value, const Attr& allowed) {
  if (allowed.kind() != Attr::Kind::kInts && allowed.kind() != Attr::Kind::kList) {
    return value == allowed;
  }
  return std::ranges::count(allowed.as_list(), value) > 0;
}

bool HasRankAbove(const OpCall& call, int rank) {
  const auto is_above = [&](const OpCall::Operand& x) { return x.type && x.type->rank() > rank; };
  return std::ranges::any_of(call.operands, is_above) ||
         std::ranges::any_of(call.results, [&](const Type& type) { return type.rank() > rank; });
}

// What the call lacks for a form whose types it has, or nothing.
std::optional<std::string> Lack(const Target::Form& form, const OpCall& call) {
  if (form.min_rank > 0 && call.type(0).rank() >= 0 && call.type(0).rank() < form.min_rank) {
    return Cat("a rank of at least ", form.min_rank);
  }
  if (form.max_rank != std::numeric_limits<int>::max() && HasRankAbove(call, form.max_rank)) {
    return Cat("a rank of at most ", form.max_rank);
  }
  for (const auto& [key, allowed] : form.attrs) {
    if (IsAllowed(call.attr(key), allowed)) continue;
    return Cat(key, " in ", ToString(allowed), ", not ", ToString(call.attr(key)));
  }
  for (const int index : form.constants) {
    if (call.has_operand(index) && !call.value(index)) return Cat("a constant as operand ", index);
  }
  for (const Target::Requirement& requirement : form.requirements) {
    if (!requirement.holds(call)) return requirement.what;
  }
  return std::nullopt;
}

Outcome JudgeBy(const Forms& forms, const OpCall& call) {
  if (forms.empty()) return Decline("there is no such kernel");
  std::optional<std::string> first_lack;
  for (const auto* parsed : forms) {
    const Signature::Fit fit = parsed->signature.Match(call);
    if (fit == Signature::Fit::kOtherTypes) continue;
    std::optional<std::string> lack = fit == Signature::Fit::kFits
                                          ? Lack(parsed->form, call)
                                          : "the same quantization throughout";
    if (!lack) return Accept();
    if (!first_lack) first_lack = std::move(lack);
  }
  return Decline(first_lack ? Cat("it needs ", *first_lack)
                            : Cat("there is no kernel for ", Signature::Of(call)));
}

}  // namespace

struct Target::Table {
  std::string name;
  std::deque<ParsedForm> forms = {};
  absl::flat_hash_map<std::string, Forms, StringHash, std::equal_to<>> by_op = {};
  std::vector<std::string> prefixes = {};  // Longest first.
  Forms none = {};

  Forms& Entry(const std::string& op) {
    const auto [entry, is_new] = by_op.try_emplace(op);
    if (is_new && op.ends_with('*')) {
      prefixes.push_back(op.substr(0, op.size() - 1));
      std::ranges::sort(prefixes, std::greater(), &std::string::size);
    }
    return entry->second;
  }

  const Forms& FormsOf(const std::string& op) const {
    if (const auto found = by_op.find(op); found != by_op.end()) return found->second;
    for (const std::string& prefix : prefixes) {
      if (op.starts_with(prefix)) return by_op.find(prefix + "*")->second;
    }
    return none;
  }
};

Target::Target(std::string name) : table_(std::make_unique<Table>(Table{std::move(name)})) {
  table_->by_op.reserve(200);  // About as many operators as a dialect has.
}
Target::Target(Target&&) noexcept = default;
Target& Target::operator=(Target&&) noexcept = default;
Target::~Target() = default;

const std::string& Target::name() const { return table_->name; }

absl::Status Target::Allow(const std::vector<std::string>& ops, Form form) {
  GRAFT_ASSIGN_OR_RETURN(Signature signature, Signature::Parse(form.types));
  for (const Requirement& requirement : form.requirements) {
    if (!requirement.holds)
      return Invalid("the requirement \"", requirement.what, "\" has no test");
  }
  table_->forms.push_back({std::move(form), std::move(signature)});
  for (const std::string& op : ops) table_->Entry(op).push_back(&table_->forms.back());
  return absl::OkStatus();
}

void Target::Refuse(const std::vector<std::string>& ops) {
  for (const std::string& op : ops) table_->Entry(op).clear();
}

Outcome Target::Judge(const OpCall& call) const {
  if (call.op == nullptr) return Decline("the call names no operator");
  return JudgeBy(table_->FormsOf(call.op->name), call);
}

Outcome Target::Judge(Node node) const {
  if (!node.is_operator()) return Accept();
  return Judge(internal::CallView(node.graph().storage()).Of(node.id()));
}

std::vector<Target::Refusal> Target::Refusals(const Module& module, size_t limit) const {
  std::vector<Refusal> refusals;
  for (int i = 0; i < module.num_graphs(); ++i) {
    const internal::Storage& storage = module.graph(i).storage();
    internal::CallView view(storage);
    // The forms of each operator, and its latest use that was accepted.
    internal::ByOperator<std::pair<const Forms*, internal::Id>> known;
    for (internal::Id id = storage.operators.first; id != 0 && refusals.size() < limit;
         id = storage[id].next) {
      const OpDef& op = storage.op(storage[id].op);
      auto& [forms, accepted] = known[op];
      if (accepted != 0 && LookAlike(storage, id, accepted)) continue;
      if (forms == nullptr) forms = &table_->FormsOf(op.name);
      const Outcome verdict = JudgeBy(*forms, view.Of(id));
      if (verdict.declined()) {
        refusals.push_back({storage.Make<Node>(id), std::string(verdict.reason())});
      } else {
        accepted = id;
      }
    }
  }
  return refusals;
}

}  // namespace graft
