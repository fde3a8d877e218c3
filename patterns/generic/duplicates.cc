#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "generic/passes.h"
#include "graft/graft.h"

namespace graft::patterns {
namespace {

std::string_view CharsOf(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

// Finds, for a tensor, the first one that had the same bytes. Weights are mostly distinct and lie
// in a mapped file, so a tensor is read in full only once another looks the same in a few places.
class BytePool {
 public:
  Tensor Intern(const Tensor& tensor) {
    const auto [entry, is_first] = by_glance_.try_emplace(Glance(CharsOf(tensor)), tensor);
    if (is_first) return tensor;
    if (std::optional<Tensor>& unread = entry->second) {
      if (CharsOf(*unread).data() == CharsOf(tensor).data() &&
          CharsOf(*unread).size() == CharsOf(tensor).size()) {
        return tensor;
      }
      by_bytes_.try_emplace(CharsOf(*unread), *unread);
      unread.reset();
    }
    return by_bytes_.try_emplace(CharsOf(tensor), tensor).first->second;
  }

 private:
  static size_t Glance(std::string_view bytes) {
    constexpr size_t kPlaces = 8;
    constexpr size_t kWidth = 32;
    size_t hash = bytes.size();
    for (size_t i = 0; i < kPlaces; ++i) {
      hash = absl::HashOf(hash, bytes.substr(bytes.size() / kPlaces * i, kWidth));
    }
    return hash;
  }

  absl::flat_hash_map<size_t, std::optional<Tensor>> by_glance_;
  absl::flat_hash_map<std::string_view, Tensor> by_bytes_;
};

// A constant whose bytes are interned, so that their address stands for them.
struct Interned {
  const std::byte* bytes;
  Type type;

  friend bool operator==(const Interned&, const Interned&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Interned& key) {
    return H::combine(std::move(state), key.bytes, key.type.Hash());
  }
};

ConstantPattern is_constant_at_hand() {
  return is_constant().where("at hand", [](Value value) { return value.constant() != nullptr; });
}

// Equal constants of one graph become one. Across types and graphs, equal bytes are stored once.
Rule MergeEqualConstants() {
  auto constant = is_constant_at_hand();
  return Rule("MergeEqualConstants", constant, [=](const Match& match, Edit& edit) -> Outcome {
    const ConstantValue value = match[constant];
    if (value.is_output()) return Decline("an output keeps a tensor of its own");
    const Tensor first = edit.context().state<BytePool>().Intern(value.tensor());
    const std::byte* bytes = first.bytes().data();

    Value& kept = StateOfGraph<absl::flat_hash_map<Interned, Value>>(edit)[{bytes, value.type()}];
    if (kept.is_alive() && kept != value) return edit.Replace(value, kept);
    // Bytes that are misaligned for this type would be copied, and never come to be shared.
    const Tensor shared =
        bytes == value.tensor().bytes().data() ? value.tensor() : first.WithType(value.type());
    if (shared.bytes().data() == value.tensor().bytes().data() || shared.bytes().data() != bytes) {
      kept = value;
      return Decline("it is the first of its kind");
    }
    kept = edit.Constant(shared);
    edit.Replace(value, kept);
    return edit.Erase(value.node());  // Or the swap for an equal constant would be no change.
  });
}

struct Copies {
  absl::flat_hash_set<const std::byte*> bytes_in_use;
  int64_t added_bytes = 0;
};

Attrs WithoutSharing(Attrs annotations) {
  if (annotations.Find(kSharedBuffer) != nullptr) annotations.Set(kSharedBuffer, 0);
  return annotations;
}

Rule CopyConstantPerUse() {
  auto constant = is_constant_at_hand();
  return Rule("CopyConstantPerUse", constant, [=](const Match& match, Edit& edit) -> Outcome {
    const ConstantValue value = match[constant];
    const std::span<const std::byte> bytes = value.tensor().bytes();
    std::vector<Use> uses;
    for (const Use use : value.uses()) {
      if (use.user) uses.push_back(use);
    }
    std::ranges::reverse(uses);

    // The original serves the graph's outputs, or else the first user, unless another constant
    // has its bytes.
    Copies& copies = edit.context().state<Copies>();
    const bool owns_bytes = bytes.empty() || copies.bytes_in_use.insert(bytes.data()).second;
    const size_t first = owns_bytes && !value.is_output() ? 1 : 0;
    const Attrs annotations = WithoutSharing(value.annotations());
    if (first >= uses.size() && annotations == value.annotations())
      return Decline("it is not shared");
    copies.added_bytes +=
        static_cast<int64_t>((std::max(uses.size(), first) - first) * bytes.size());
    if (copies.added_bytes > kMaxAddedBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "copies of ", Label(value), " would pass the limit of ", kMaxAddedBytes, " added bytes"));
    }
    for (size_t i = first; i < uses.size(); ++i) {
      const Value copy = edit.Constant(Tensor::Copy(value.type(), bytes));
      edit.SetName(copy, absl::StrCat(std::string(value.name()), "_copy", i));
      edit.SetAnnotations(copy, annotations);
      edit.SetOperand(uses[i].user, uses[i].index, copy);
    }
    if (first == 0 && !value.is_output()) return edit.Erase(value.node());
    edit.SetAnnotations(value, annotations);
    return Accept();
  });
}

Values OrderedOperands(Node node) {
  Values operands = node.operands();
  if (node.has(Trait::kCommutative) && operands.size() > 1 && operands[0].id() > operands[1].id()) {
    std::swap(operands[0], operands[1]);
  }
  return operands;
}

// A node, hashed and compared by what it computes.
struct Computation {
  // A graph stores equal attributes and types once. A sum suits operands that may be swapped.
  explicit Computation(Node node) : node(node) {
    uint64_t operands = 0;
    for (int i = 0, count = node.num_operands(); i < count; ++i) {
      const uint64_t id = node.operand(i).id() * uint64_t{0x9E3779B97F4A7C15};
      operands = (i < 2 ? operands : std::rotl(operands, 1)) + (id ^ (id >> 32U));
    }
    hash = absl::HashOf(&node.op(), &node.attrs(), &node.type(), operands);
  }

  friend bool operator==(const Computation& a, const Computation& b) {
    return a.hash == b.hash && &a.node.op() == &b.node.op() && a.node.attrs() == b.node.attrs() &&
           OrderedOperands(a.node) == OrderedOperands(b.node) &&
           std::ranges::equal(a.node.results(), b.node.results(), {}, &Value::type, &Value::type);
  }
  template <typename H>
  friend H AbslHashValue(H state, const Computation& computation) {
    return H::combine(std::move(state), computation.hash);
  }

  Node node;
  size_t hash;
};

// f(x), f(x) -> f(x)
Rule ReuseEarlierResult() {
  return Rule("ReuseEarlierResult", is_op(), [](const Match& match, Edit& edit) -> Outcome {
    const Node node = match.root();
    if (HasEffects(edit, node) || node.has(Trait::kStorage))
      return Decline("it is not a computation");
    auto& seen = StateOfGraph<absl::flat_hash_set<Computation>>(edit);
    if (seen.empty()) seen.reserve(edit.graph().num_operators());
    const Node earlier = seen.insert(Computation(node)).first->node;
    if (earlier == node) return Decline("it is the first of its kind");
    if (IsPinned(node)) return Decline("runtimes look for the operator where it is");
    for (int i = 0; i < node.num_results(); ++i) {
      if (node.result(i).is_output() && earlier.result(i).is_output()) {
        return Decline("two outputs would become one tensor");
      }
    }
    return edit.Replace(node, earlier);
  });
}

}  // namespace

Pass RemoveDuplicateConstants() {
  return {.name = "RemoveDuplicateConstants",
          .index = 3,
          .description = "Keeps one copy of equal constants",
          .stages = {{.rules = {MergeEqualConstants()}}}};
}

Pass InsertDuplicateConstants() {
  return {.name = "InsertDuplicateConstants",
          .index = 4,
          .description = "Gives each consumer of a constant a tensor and a buffer of its own",
          .stages = {{.rules = {CopyConstantPerUse()}}}};
}

Pass CommonSubexpressionElimination() {
  return {.name = "CommonSubexpressionElimination",
          .index = 101,
          .description = "Computes once what several operators compute from the same operands",
          .stages = {{.rules = {ReuseEarlierResult()}}}};
}

}  // namespace graft::patterns
