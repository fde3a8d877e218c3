// Random patterns, and the plainest matcher for them that could work.

#ifndef GRAFT_TEST_PATTERN_NAIVE_MODEL_H_
#define GRAFT_TEST_PATTERN_NAIVE_MODEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "graft/graft.h"

namespace graft::test {

class NaiveModel {
 public:
  enum class Kind : uint8_t {
    kAny,
    kConstant,
    kInput,
    kOp,
    kEither,
    kOneUse,
    kShared,
    kResult,
    kMaybe,
    kChain,      // The children are its possible ends.
    kDominates,  // Child and parent. `ops` are those of the path.
    kTogether,
  };
  // The id of the value that each part is bound to.
  using Binding = std::map<int, uint32_t>;

  explicit NaiveModel(std::mt19937& random);

  const Pattern& pattern() const { return parts_[root_].handle; }
  Kind KindOf(int part) const { return parts_[part].kind; }

  Binding Read(const Match& match) const;
  std::set<Binding> MatchAt(Node root) const;

 private:
  struct Part {
    Kind kind;
    Pattern handle;
    std::vector<int> children = {};
    std::vector<std::string> ops = {};
    int result = 0;
  };
  struct Bound {
    std::map<int, Value> values;
    std::set<uint32_t> regions;  // The nodes on the paths of `dominates`.
  };
  using Then = std::function<void(const Bound&)>;

  int Append(Part part);
  int Add(int depth);
  int AddOp(int depth, int first_operand = -1);
  int AddChain(int depth);
  int AddDominates();
  int AddTogether();

  std::vector<int> OnSameNode(int part, Kind kind) const;
  void Solve(int index, Value value, Bound bound, const Then& then) const;
  void SolveOp(const Part& part, Node node, const Bound& bound, const Then& then) const;
  void SolveEach(const std::vector<int>& parts, const Values& values, size_t i, const Bound& bound,
                 const Then& then) const;
  void SolveRegion(const Part& part, Node child, Bound bound, const Then& then) const;
  bool Escapes(const Bound& bound, Node root) const;

  std::mt19937& random_;
  std::vector<Part> parts_;
  int root_;
};

}  // namespace graft::test

#endif  // GRAFT_TEST_PATTERN_NAIVE_MODEL_H_
