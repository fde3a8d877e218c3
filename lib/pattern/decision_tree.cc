#include "lib/pattern/decision_tree.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <iterator>
#include <map>
#include <numeric>
#include <utility>

namespace graft::internal {
namespace {

// Past these bounds the tree says less, and the search does the rest.
constexpr int kDeepest = 5;
constexpr size_t kMostOperands = 8;
constexpr int kMostVisits = 128;
constexpr int64_t kWorkPerProgram = 256;

// What a program allows in one place.
class Allowance {
 public:
  Allowance(const Program& program, uint64_t path, std::vector<OpId>& ops)
      : steps_(program.steps), ops_(ops) {
    ops.clear();
    Visit(program.root, path, /*is_root=*/true);
  }

  // If not, the operators are in `ops`.
  bool takes_any() const { return takes_any_; }
  // Whether "any" includes inputs and constants.
  bool takes_any_leaf() const { return takes_any_leaf_; }
  // How many operands it describes there.
  size_t num_operands() const { return std::min(num_operands_, kMostOperands); }
  int visits() const { return visits_; }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the pattern.
  void Visit(StepId id, uint64_t path, bool is_root) {
    const Step& step = steps_[id];
    const bool leads_on =
        !step.SameNodeChildren().empty() && (step.kind != Step::Kind::kResult || is_root);
    if (++visits_ <= kMostVisits && leads_on) {
      for (const StepId child : step.SameNodeChildren()) Visit(child, path, is_root);
    } else if (step.kind == Step::Kind::kAbsent) {
      ops_.push_back(kNoOp);
    } else if (step.kind == Step::Kind::kLeaf) {
      ops_.push_back(path == 0 ? step.ops[0] : kNoOp);
    } else if (step.kind != Step::Kind::kOp || visits_ > kMostVisits) {
      takes_any_ = takes_any_leaf_ = true;
    } else if (path == 0) {
      takes_any_ |= step.other_admission != Admission::kRefused;
      ops_.insert(ops_.end(), step.ops.begin(), step.ops.end());
      num_operands_ = std::max(num_operands_, FixedOperands(step));
    } else if (const size_t index = (path & 0xFFU) - 1; index < FixedOperands(step)) {
      Visit(step.children[index], path >> 8U, false);
      if (step.can_swap && index < 2) Visit(step.children[1 - index], path >> 8U, false);
    } else {
      takes_any_ = true;
    }
  }

  static size_t FixedOperands(const Step& op) {
    return op.index >= 0 ? op.index : op.children.size();
  }

  const std::vector<Step>& steps_;
  std::vector<OpId>& ops_;
  bool takes_any_ = false;
  bool takes_any_leaf_ = false;
  size_t num_operands_ = 0;
  int visits_ = 0;
};

}  // namespace

// Builds the states nearest the root first, so that those are the ones to get a limited budget.
class DecisionTree::Builder {
 public:
  Builder(DecisionTree& tree, std::span<const ProgramPtr> programs)
      : tree_(tree), programs_(programs), budget_(kWorkPerProgram * std::ssize(programs)) {}

  void Run() {
    Question all = {std::vector<uint32_t>(programs_.size()), {0}};
    std::iota(all.programs.begin(), all.programs.end(), 0);
    tree_.states_.resize(kNoPrograms + 1);
    Split(kNoPrograms, all);
    for (const ProgramPtr& program : programs_) AllowFirstOperands(*program);
    for (; !pending_.empty(); pending_.pop_front()) {
      Question question = pending_.front()->first;
      const uint32_t state = pending_.front()->second;
      bool is_split = false;
      while (!is_split && !question.places.empty() && budget_ > 0) {
        is_split = Split(state, question);
      }
      if (!is_split) tree_.states_[state] = Store(question.programs);
    }
    tree_.numbers_.push_back(0);  // So that an empty leaf has an address.
  }

 private:
  // The programs that are left, and the places that have not been looked at.
  struct Question {
    std::vector<uint32_t> programs;
    std::vector<Path> places;
    friend auto operator<=>(const Question&, const Question&) = default;
  };

  void AllowFirstOperands(const Program& program) {
    uint64_t bits = Allowance(program, 1, ops_).takes_any() ? ~uint64_t{0} : 0;
    for (const OpId op : ops_) bits |= BitOf(op);
    if (const Allowance root(program, 0, ops_); root.takes_any()) {
      for (uint64_t& allowed : tree_.first_operands_) allowed |= bits;
      tree_.has_operator_root_ = true;
      tree_.has_leaf_root_ |= root.takes_any_leaf();
    }
    for (const OpId op : ops_) {
      tree_.first_operands_[op % kRoots] |= bits;
      (op >= kFirstOperator ? tree_.has_operator_root_ : tree_.has_leaf_root_) = true;
    }
  }

  State Store(const std::vector<uint32_t>& numbers) {
    std::vector<uint32_t>& all = tree_.numbers_;
    const auto first = static_cast<uint32_t>(all.size());
    all.insert(all.end(), numbers.begin(), numbers.end());
    budget_ -= std::ssize(numbers) / 8;
    return {.first = first, .count = static_cast<uint32_t>(numbers.size())};
  }

  uint32_t StateFor(Question question) {
    if (question.programs.empty()) return kNoPrograms;
    if (budget_ <= 0) question.places.clear();
    // Where one program is left, tests repeat what its search does. They pay only near the root,
    // and where the search would try several ways.
    if (question.programs.size() == 1) {
      const bool has_choices = !programs_[question.programs[0]]->code.filters.empty();
      std::erase_if(question.places, [&](Path path) { return !has_choices || path > 0xFFU; });
    }
    budget_ -= std::ssize(question.programs);
    const auto [at, is_new] = known_.try_emplace(std::move(question), tree_.states_.size());
    if (is_new) {
      tree_.states_.emplace_back();
      pending_.push_back(&*at);
    }
    return at->second;
  }

  // Takes the first place from the question. False if no program cares what is there.
  bool Split(uint32_t state, Question& question) {
    const Path path = question.places.front();
    question.places.erase(question.places.begin());
    std::vector<uint32_t> with_any;
    std::vector<std::pair<OpId, uint32_t>> wanted;
    size_t num_operands = 0;
    for (const uint32_t program : question.programs) {
      const Allowance allowance(*programs_[program], path, ops_);
      num_operands = std::max(num_operands, allowance.num_operands());
      budget_ -= allowance.visits();
      if (allowance.takes_any()) with_any.push_back(program), ops_.clear();
      for (const OpId op : ops_) wanted.emplace_back(path == 0 ? op % kRoots : op, program);
    }
    const int depth = (static_cast<int>(std::bit_width(path)) + 7) / 8;
    for (Path i = 1; i <= num_operands && depth < kDeepest; ++i) {
      question.places.push_back(path | (i << (8U * depth)));
    }
    if (wanted.empty() && path != 0) return false;

    std::ranges::sort(wanted);
    wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
    const OpId first_op = wanted.empty() ? 0 : wanted.front().first;
    const uint32_t count = wanted.empty() ? 0 : wanted.back().first - first_op + 1;
    std::vector<uint32_t> next(count + 1, StateFor({with_any, question.places}));
    std::vector<uint32_t> programs, previous;
    uint32_t previous_state = kNoPrograms;
    for (auto at = wanted.begin(); at != wanted.end(); programs.swap(previous)) {
      const OpId op = at->first;
      programs.assign(with_any.begin(), with_any.end());
      for (; at != wanted.end() && at->first == op; ++at) programs.push_back(at->second);
      if (!with_any.empty()) std::ranges::sort(programs);
      if (programs != previous) previous_state = StateFor({programs, question.places});
      next[op - first_op] = previous_state;
    }
    if (path != 0) {
      tree_.states_[state] = {path, Store(next).first, count, first_op};
      return true;
    }
    tree_.roots_.fill(next.back());
    std::ranges::copy(next.begin(), next.end() - 1, &tree_.roots_[first_op]);
    return true;
  }

  DecisionTree& tree_;
  std::span<const ProgramPtr> programs_;
  int64_t budget_;
  std::map<Question, uint32_t> known_;
  std::deque<const std::pair<const Question, uint32_t>*> pending_;
  std::vector<OpId> ops_;
};

DecisionTree::DecisionTree(std::span<const ProgramPtr> programs) { Builder(*this, programs).Run(); }

}  // namespace graft::internal
