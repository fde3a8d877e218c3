#ifndef GRAFT_LIB_REWRITE_CLAIMS_H_
#define GRAFT_LIB_REWRITE_CLAIMS_H_

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "lib/ir/record.h"

namespace graft::internal {

// Who covered a node in the sweep under way.
class Claims {
 public:
  void Reset() {
    first_ += labels_.size();
    labels_.clear();
  }
  void Open(std::string label) { labels_.push_back(std::move(label)); }
  void Claim(Id node) {
    if (node >= claims_.size()) claims_.resize(node + (node / 2) + 1);
    claims_[node] = first_ + labels_.size() - 1;
  }
  bool IsClaimed(Id node) const { return node < claims_.size() && claims_[node] >= first_; }
  const std::string& ClaimantOf(Id node) const { return labels_[claims_[node] - first_]; }

 private:
  // Matches are numbered through all sweeps, so a reset need not touch the nodes.
  std::vector<size_t> claims_;
  size_t first_ = 1;
  std::vector<std::string> labels_;
};

}  // namespace graft::internal

#endif  // GRAFT_LIB_REWRITE_CLAIMS_H_
