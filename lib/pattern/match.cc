#include "graft/pattern/match.h"

#include <algorithm>

#include "lib/pattern/search.h"

namespace graft {
namespace {

using internal::Bindings;
using internal::Id;
using internal::kNoStep;
using internal::kUnbound;
using internal::Step;
using internal::StepId;

Id ValueOf(const Bindings& bindings, StepId step) {
  const Id value = step == kNoStep ? kUnbound : bindings.values[step];
  return value == kUnbound ? 0 : value;
}

[[gnu::always_inline]] inline Id ValueOf(const Bindings& bindings, const Pattern& pattern) {
  return ValueOf(bindings, bindings.program->Find(pattern.term().get()));
}

void AppendAll(const Bindings& bindings, StepId step, std::vector<Value>& values) {
  bindings.ForEach([&](StepId bound, Id value) {
    if (bound == step) values.push_back(bindings.storage->Make<Value>(value));
  });
}

}  // namespace

Node Match::root() const { return bindings_->storage->Make<Node>(bindings_->root); }

Value Match::operator[](const Pattern& pattern) const {
  return bindings_->storage->Make<Value>(ValueOf(*bindings_, pattern));
}

Node Match::operator[](const NodePattern& pattern) const {
  return bindings_->storage->Make<Node>(ValueOf(*bindings_, pattern));
}

ConstantValue Match::operator[](const ConstantPattern& pattern) const {
  return bindings_->storage->Make<ConstantValue>(ValueOf(*bindings_, pattern));
}

std::vector<Value> Match::operator[](const ListPattern& pattern) const {
  const StepId id = bindings_->program->Find(pattern.term().get());
  if (id == kNoStep) return {};
  const std::vector<Step>& steps = bindings_->program->steps;
  const auto& children = steps[id].children;
  std::vector<Value> values;
  if (steps[id].kind == Step::Kind::kElement) {
    AppendAll(*bindings_, id, values);
  } else if (steps[id].kind == Step::Kind::kTuple) {
    for (const StepId field : children) AppendAll(*bindings_, field, values);
  } else if (ValueOf(*bindings_, id) != 0) {
    // A chain's children are its links, last first, and then its start.
    for (size_t i = children.size() - 1; i-- > 0;) {
      const Id link = ValueOf(*bindings_, children[i]);
      if (link == 0) break;
      values.push_back(bindings_->storage->Make<Value>(link));
    }
  }
  return values;
}

bool Match::has(const Pattern& pattern) const { return ValueOf(*bindings_, pattern) != 0; }

std::vector<Value> Match::all(const Pattern& pattern) const {
  std::vector<Value> values;
  AppendAll(*bindings_, bindings_->program->Find(pattern.term().get()), values);
  return values;
}

std::vector<Node> Match::covered() const {
  const internal::Storage& storage = *bindings_->storage;
  std::vector<Node> nodes;
  bindings_->ForEachCovered([&](Id node) { nodes.push_back(storage.Make<Node>(node)); });
  std::ranges::sort(nodes, {}, [&](Node node) { return storage[node.id()].order; });
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

}  // namespace graft
