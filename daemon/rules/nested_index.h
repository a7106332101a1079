#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace hotkv::rules {

// Finds the ranges that contain a point, with one binary search. Two ranges are either apart or one inside the other,
// as networks are, and as the texts that begin with a prefix are.
//
// A Range has first(), its lowest point; Contains(point); and operator<, which goes by first() and then puts the wider
// one first.
template <typename Range, typename Value>
class NestedIndex {
 public:
  void Add(Range range, Value value) { entries_.push_back({std::move(range), std::move(value)}); }

  // Call once, after the last Add.
  void Finish() {
    std::ranges::sort(entries_, [](const Entry& a, const Entry& b) { return a.range < b.range; });
    for (size_t i = 1; i < entries_.size(); ++i) entries_[i].outer = Innermost(i, entries_[i].range.first());
  }

  template <typename Point, typename Use>
  void ForEachContaining(const Point& point, Use use) const {
    const auto after = std::ranges::upper_bound(entries_, point, {}, [](const Entry& of) { return of.range.first(); });
    const auto count = static_cast<size_t>(after - entries_.begin());
    for (size_t place = Innermost(count, point); place != 0; place = entries_[place - 1].outer) {
      use(entries_[place - 1].value);
    }
  }

  bool empty() const { return entries_.empty(); }

 private:
  // A place counts from 1, and 0 is none.
  struct Entry {
    Range range;
    Value value;
    // The place of the narrowest range around this one.
    size_t outer = 0;
  };

  // Among the range at `place` and those around it.
  template <typename Point>
  size_t Innermost(size_t place, const Point& point) const {
    while (place != 0 && !entries_[place - 1].range.Contains(point)) place = entries_[place - 1].outer;
    return place;
  }

  std::vector<Entry> entries_;
};

}  // namespace hotkv::rules
