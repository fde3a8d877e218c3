#include "lib/onnx/homes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graft/ir/limits.h"
#include "graft/ir/module.h"
#include "graft/ir/status.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/opsets.h"
#include "lib/support/strings.h"

namespace graft::onnx {
namespace {

// Only a module that was made to share graphs among operators could have more.
constexpr int64_t kMostSites = 1'000'000;

bool IsOnlyPartOfSparse(Value constant) {
  return constant.has_uses() &&
         std::ranges::all_of(constant.uses(), [](Use use) { return use.user.is(kSparse); });
}

class HomeFinder {
 public:
  absl::StatusOr<Homes> Run(const Graph& root) {
    homes_.root = std::make_unique<Site>(Site{&root});
    GRAFT_RETURN_IF_ERROR(Visit(*homes_.root));
    for (const Shared& shared : order_) shared.home->constants.push_back(shared.first);
    return std::move(homes_);
  }

 private:
  struct Shared {
    Value first;
    const Site* origin;
    Site* home;
  };

  // NOLINTNEXTLINE(misc-no-recursion): to at most kMaxNesting.
  absl::Status Visit(Site& site) {
    if (site.depth > kMaxNesting || ++sites_ > kMostSites)
      return Invalid("graphs are nested more than ", kMaxNesting, " deep, or more than ",
                     kMostSites, " times");
    path_.resize(site.depth);
    path_.push_back(&site);
    for (const ConstantValue constant : site.graph->constants()) Place(constant, site);
    for (const Node node : site.graph->operators()) {
      for (const GraphRef ref : node.is(kCall) ? std::vector<GraphRef>() : GraphsIn(node.attrs())) {
        std::unique_ptr<Site>& inner = site.inner[{node.id(), ref.index}];
        if (inner) continue;
        inner =
            std::make_unique<Site>(Site{site.graph->module()->Find(ref), &site, site.depth + 1});
        GRAFT_RETURN_IF_ERROR(Visit(*inner));
      }
    }
    return absl::OkStatus();
  }

  void Place(ConstantValue constant, Site& site) {
    if (IsOnlyPartOfSparse(constant)) return;
    const std::byte* data = constant.tensor().bytes().data();
    // A graph must make its outputs itself.
    if (data != nullptr && (site.outer == nullptr || !constant.is_output())) {
      std::vector<size_t>& alike = by_data_[data];
      for (const size_t index : alike) {
        Shared& shared = order_[index];
        if (shared.origin == &site || shared.first.type() != constant.type()) continue;
        while (shared.home->depth > site.depth || path_[shared.home->depth] != shared.home)
          shared.home = shared.home->outer;
        homes_.stand_ins[{&site, constant}] = shared.first;
        return;
      }
      alike.push_back(order_.size());
    }
    order_.push_back({constant, &site, &site});
  }

  Homes homes_;
  std::vector<Shared> order_;
  absl::flat_hash_map<const std::byte*, std::vector<size_t>> by_data_;
  std::vector<Site*> path_;  // From the root to the site at hand.
  int64_t sites_ = 0;
};

}  // namespace

absl::StatusOr<Homes> FindHomes(const Graph& root) { return HomeFinder().Run(root); }

}  // namespace graft::onnx
