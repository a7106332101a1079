// Freeing what a limiter no longer needs, a shard at a time. None of it is logged: a stored key that has run out is
// as good as absent.
#include <algorithm>
#include <type_traits>

#include "limiter/limiter.h"

namespace hotkv {

// Tells the dead keys from the live, and learns when the first of the live ones will run out.
template <Gauge G>
class Limiter::Reaper {
 public:
  Reaper(Limiter& limiter, const G& gauge, Now now) : limiter_(limiter), gauge_(gauge), now_(now) {}

  bool IsDead(const Entry& entry) {
    const Mark mark = G::MarkOf(entry.state);
    if constexpr (std::is_same_v<G, BucketGauge>) {
      const Override* own = limiter_.overrides_.empty() ? nullptr : OverrideOf(entry);
      if (own != nullptr) {
        const BucketGauge gauge = limiter_.BucketAt(own, now_);
        if (!gauge.HasPassed(mark)) wait_ms_ = std::min(wait_ms_, gauge.WaitUntilPassed(mark));
        return gauge.HasPassed(mark);
      }
    }
    if (gauge_.HasPassed(mark)) return true;
    lowest_ = any_live_ ? std::min(lowest_, mark) : mark;
    any_live_ = true;
    return false;
  }

  int64_t FirstDeathUs() const {
    const int64_t wait_ms = any_live_ ? std::min(wait_ms_, gauge_.WaitUntilPassed(lowest_)) : wait_ms_;
    // The wait was rounded up, and this time must not lie after the death.
    return (now_.steady_ms() + std::min(wait_ms, kMaxWindowMs) - 1) * 1000;
  }

 private:
  using Mark = decltype(G::MarkOf(KeyState()));

  const Override* OverrideOf(const Entry& entry) { return limiter_.overrides_.Find(limiter_.Hash(entry.key.view())); }

  Limiter& limiter_;
  const G& gauge_;
  Now now_;
  Mark lowest_ = 0;
  bool any_live_ = false;
  int64_t wait_ms_ = kMaxInteger;
};

Limiter::Swept Limiter::SweepShard(uint64_t hash, const Operation& operation) {
  if (top_ && top_->IsStale(operation.now.steady_ms())) top_.reset();
  return WithGauge(nullptr, operation, [&]<Gauge G>(const G& gauge) {
    return Swept{.last_hash = keys_.ShardEnd(hash),
                 .looked_at = keys_.Sweep(hash, operation.now.steady_us, Reaper<G>(*this, gauge, operation.now))};
  });
}

void Limiter::SweepAll(const Operation& operation) {
  uint64_t hash = 0;
  do {
    hash = SweepShard(hash, operation).last_hash + 1;
  } while (hash != 0);
}

bool Limiter::FreeSome() {
  if (keys_.size() > 0) {
    keys_.FreeOneShard();
  } else {
    overrides_.FreeSome();
  }
  return keys_.size() > 0 || !overrides_.empty();
}

}  // namespace hotkv
