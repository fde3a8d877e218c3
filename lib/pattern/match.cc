#include "graft/pattern/match.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "lib/pattern/search.h"
#include "lib/support/strings.h"

namespace graft {
namespace internal {

// A copy of a search's bindings, with what it takes to tell later whether they still hold.
class Snapshot {
 public:
  explicit Snapshot(const Bindings& source)
      : program_(source.program->shared_from_this()),
        slots_(source.slots - program_->code.reach, source.slots + program_->code.reach),
        bindings_(source),
        root_(source.storage->Make<Node>(source.root())),
        version_(source.storage->version) {
    bindings_.slots = &slots_[program_->code.reach];
    source.ForEach([&](StepId step, Id value) {
      bound_.emplace_back(step, source.storage->Make<Value>(value));
    });
  }

  const Bindings& bindings() const { return bindings_; }
  bool is_current() const { return version_ == bindings_.storage->version; }

  // The same match in the graph as it is now, or null. Values that have been erased since may have
  // others in their places.
  std::shared_ptr<const Snapshot> FindAgain() const {
    if (!root_.is_alive()) return nullptr;
    Search search(*bindings_.storage);
    for (bool found = search.First(*program_, root_.id()); found; found = search.Next()) {
      auto now = std::make_shared<const Snapshot>(search.bindings());
      const auto succeeds = [](const Bound& was, const Bound& is) {
        return was == is || (was.first == is.first && was.second && !was.second.is_alive());
      };
      if (std::ranges::equal(bound_, now->bound_, succeeds)) return now;
    }
    return nullptr;
  }

  // The handle as it was, which is stale if its node has been erased.
  template <typename H>
  H Recorded(Id id) const {
    if (is_current() || id == 0) return bindings_.storage->Make<H>(id);
    const auto at = std::ranges::find(bound_, id, [](const Bound& b) { return b.second.id(); });
    return at == bound_.end() ? Storage::As<H>(root_) : Storage::As<H>(at->second);
  }

 private:
  using Bound = std::pair<StepId, Value>;

  ProgramPtr program_;
  std::vector<Id> slots_;
  Bindings bindings_;
  Node root_;
  uint64_t version_;
  std::vector<Bound> bound_;
};

}  // namespace internal

namespace {

using internal::Bindings;
using internal::Home;
using internal::Id;
using internal::Snapshot;
using internal::Step;
using internal::StepId;
using SnapshotPtr = std::shared_ptr<const Snapshot>;

// Null if the handle is not in the pattern, which is reported.
[[gnu::always_inline]] inline const Home* HomeOf(const Bindings& bindings, const Pattern& handle) {
  const Home& home = bindings.program->code.handles.Find(handle.term().get());
  if (home.step != internal::kNoStep) [[likely]]
    return &home;
  [&]() __attribute__((cold, noinline)) {
    bindings.storage->ReportMistake(Invalid("the match was asked for ", ToString(handle),
                                            ", a handle that is not part of ",
                                            ToString(*bindings.program->pattern)));
  }();
  return nullptr;
}

// Reads a match as it is now. One that no longer holds is reported, and read as it was.
class Reader {
 public:
  Reader(const Bindings* live, const SnapshotPtr& kept) : bindings_(live), kept_(kept) {
    if (kept == nullptr || kept->is_current()) return;
    if (SnapshotPtr now = kept->FindAgain()) {
      kept_ = std::move(now);
      bindings_ = &kept_->bindings();
    } else {
      bindings_->storage->ReportMistake(
          Invalid("the match of ", ToString(*bindings_->program->pattern), " at %",
                  bindings_->root(), " is stale: the graph has changed there since it was found"));
    }
  }

  const Bindings& bindings() const { return *bindings_; }

  template <typename H>
  H Make(Id id) const {
    return kept_ != nullptr ? kept_->Recorded<H>(id) : bindings_->storage->Make<H>(id);
  }
  template <typename H>
  H Find(const Pattern& handle) const {
    const Home* home = HomeOf(*bindings_, handle);
    return home != nullptr ? Make<H>(bindings_->ValueAt(*home)) : internal::Storage::Mistaken<H>();
  }
  void AppendAll(StepId step, std::vector<Value>& values) const {
    bindings_->ForEach([&](StepId bound, Id value) {
      if (bound == step) values.push_back(Make<Value>(value));
    });
  }

 private:
  const Bindings* bindings_;
  SnapshotPtr kept_;
};

template <typename H>
[[gnu::noinline]] H FindSlowly(const Bindings* live, const SnapshotPtr& kept,
                               const Pattern& handle) {
  return Reader(live, kept).Find<H>(handle);
}

// What a callback does most, in the fewest steps.
template <typename H>
[[gnu::always_inline]] inline H Find(const Bindings* live, const SnapshotPtr& kept,
                                     const Pattern& handle) {
  const Home& home = live->program->code.handles.Find(handle.term().get());
  if (kept != nullptr || live->slots[home.guard] == internal::kUnbound) [[unlikely]]
    return FindSlowly<H>(live, kept, handle);
  return live->storage->Make<H>(live->slots[home.slot]);
}

}  // namespace

Match::Match(const Match& other)
    : kept_(other.kept_ ? other.kept_ : std::make_shared<const Snapshot>(*other.bindings_)) {
  bindings_ = &kept_->bindings();
}

Match& Match::operator=(const Match& other) { return *this = Match(other); }

bool Match::is_alive() const {
  return kept_ == nullptr || kept_->is_current() || kept_->FindAgain() != nullptr;
}

Node Match::root() const {
  if (kept_ == nullptr) [[likely]]
    return bindings_->storage->Make<Node>(bindings_->root());
  return [this]() __attribute__((noinline)) {
    return Reader(bindings_, kept_).Make<Node>(bindings_->root());
  }();
}

Value Match::operator[](const Pattern& pattern) const {
  return Find<Value>(bindings_, kept_, pattern);
}

Node Match::operator[](const NodePattern& pattern) const {
  return Find<Node>(bindings_, kept_, pattern);
}

ConstantValue Match::operator[](const ConstantPattern& pattern) const {
  return Find<ConstantValue>(bindings_, kept_, pattern);
}

std::vector<Value> Match::operator[](const ListPattern& pattern) const {
  const Reader reader(bindings_, kept_);
  const Bindings& bindings = reader.bindings();
  const Home* home = HomeOf(bindings, pattern);
  if (home == nullptr) return {};
  const Step& list = bindings.program->steps[home->step];
  std::vector<Value> values;
  if (list.kind == Step::Kind::kElement) {
    reader.AppendAll(home->step, values);
  } else if (list.kind == Step::Kind::kTuple) {
    for (const StepId field : list.children) reader.AppendAll(field, values);
  } else if (bindings.ValueAt(*home) != 0) {
    // A chain's children are its links, last first, and then its start.
    for (size_t i = list.children.size() - 1; i-- > 0;) {
      const Id link = bindings.ValueAt(bindings.program->code.homes[list.children[i]]);
      if (link == 0) break;
      values.push_back(reader.Make<Value>(link));
    }
  }
  return values;
}

bool Match::has(const Pattern& pattern) const {
  const Home& home = bindings_->program->code.handles.Find(pattern.term().get());
  return Reader(bindings_, kept_).bindings().ValueAt(home) != 0;
}

std::vector<Value> Match::all(const Pattern& pattern) const {
  const Reader reader(bindings_, kept_);
  std::vector<Value> values;
  if (const Home* home = HomeOf(reader.bindings(), pattern)) reader.AppendAll(home->step, values);
  return values;
}

std::vector<Node> Match::covered() const {
  const Reader reader(bindings_, kept_);
  const internal::Storage& storage = *bindings_->storage;
  std::vector<Node> nodes;
  nodes.reserve(bindings_->program->code.num_covering + bindings_->trail.size());
  reader.bindings().ForEachCovered([&](StepId, Id id) { nodes.push_back(reader.Make<Node>(id)); });
  std::ranges::sort(nodes, {}, [&](Node node) { return storage[node.id()].order; });
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

}  // namespace graft
