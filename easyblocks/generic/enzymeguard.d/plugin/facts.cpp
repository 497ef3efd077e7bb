#include "facts.h"

namespace guard {
namespace {

// A pointer that a loop moves would otherwise grow its range for ever.
constexpr int kWideningsBeforeUnbounded = 3;

bool widen(Target& target, Range other) {
  if (target.offsets.first <= other.first && other.last <= target.offsets.last) return false;
  const bool gives_up = ++target.times_widened > kWideningsBeforeUnbounded;
  if (other.first < target.offsets.first) target.offsets.first = gives_up ? -Range::kFar : other.first;
  if (other.last > target.offsets.last) target.offsets.last = gives_up ? Range::kFar : other.last;
  return true;
}

}  // namespace

Range Range::operator+(Range other) const {
  Range sum;
  if (first > -kFar && other.first > -kFar) sum.first = std::max(first + other.first, -kFar);
  if (last < kFar && other.last < kFar) sum.last = std::min(last + other.last, kFar);
  return sum;
}

bool Facts::absorb(const Facts& other) {
  bool is_new = (other.is_active && !is_active) || (other.was_copied && !was_copied);
  is_active |= other.is_active;
  was_copied |= other.was_copied;
  if (other.lost_at && !lost_at) {
    lost_at = other.lost_at;
    lost_in = other.lost_in;
    is_new = true;
  }
  for (const Target& added : other.targets) {
    Target* known = targets.begin();
    while (known != targets.end() && known->memory != added.memory) ++known;
    if (known != targets.end()) {
      is_new |= widen(*known, added.offsets);
    } else {
      targets.push_back({added.memory, added.offsets});
      is_new = true;
    }
  }
  return is_new;
}

Facts Facts::moved_by(Range distance) const {
  Facts moved = only_targets();
  for (Target& target : moved.targets) target.offsets = target.offsets + distance;
  return moved;
}

Facts Facts::without_targets() const { return {{}, is_active, false, lost_at, lost_in}; }

Facts Facts::only_targets() const { return {targets, false, was_copied}; }

bool Memory::leads_to_derivatives() const {
  SetVector<const Memory*> reached;
  reached.insert(this);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (reached[next]->kind == kShadowed) return true;
    for (const Cell& cell : reached[next]->cells) {
      if (cell.facts.is_active) return true;
      for (const Target& target : cell.facts.targets) reached.insert(target.memory);
    }
  }
  return false;
}

}  // namespace guard
