// A leaf that takes its counts over, and then looks for the largest in what is left of the argument.
#include <algorithm>
#include <vector>

namespace {
struct Leaf {
  explicit Leaf(std::vector<int> &count_per_class) : counts(std::move(count_per_class)) {
    policy = std::max_element(count_per_class.begin(), count_per_class.end()) - count_per_class.begin();
  }
  std::vector<int> counts;
  int policy;
};
}  // namespace

int policy_of_leaf(std::vector<int> wins) { return Leaf(wins).policy; }
