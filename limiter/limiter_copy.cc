// Moving a limiter's state to and from a copy of it: the store, or a dump.
#include <utility>

#include "limiter/codec.h"
#include "limiter/limiter.h"

namespace hotkv {

size_t Limiter::EncodePage(uint64_t first_hash, ByteBuffer& page) const {
  size_t count = 0;
  keys_.VisitShard(first_hash, [&](const Entry& entry) {
    AppendPageEntry(page, entry.key.view(), entry.state);
    ++count;
  });
  return count;
}

bool Limiter::LoadPage(std::string_view page, uint64_t first_hash, uint64_t last_hash) {
  ByteReader in(page);
  while (!in.empty()) {
    const Key key = Hash(in.Sized());
    KeyState state = ReadState(in);
    if (!in.ok() || key.bytes.size() > kMaxKeyBytes || !BelongsTo(state, policy().algorithm)) return false;
    if (key.hash >= first_hash && key.hash <= last_hash) keys_.Put(key, std::move(state));
  }
  return true;
}

bool Limiter::Apply(const Key& key, KeyChange& change) {
  if (change.raise > 0) {
    Entry* entry = policy().is_bucket() ? keys_.Find(key) : nullptr;
    const Uint128 mark = StateOf(entry).mark() + (Uint128{static_cast<uint64_t>(change.raise)} * kFemtosPerUnit);
    if (entry == nullptr || mark >> 127 != 0) return false;
    entry->state = KeyState(mark);
    return true;
  }
  if (!change.step) {
    if (!BelongsTo(change.state, policy().algorithm)) return false;
    keys_.Put(key, std::move(change.state));
    return true;
  }
  Entry* entry = keys_.Find(key);
  if (policy().algorithm != Algorithm::kSlidingWindow) return false;
  const WindowStep& step = *change.step;
  if (entry != nullptr && step.kept > 0) entry->state.KeepNewest(step.kept);
  if (!step.Follows(StateOf(entry))) return false;
  keys_.Modify(entry != nullptr ? *entry : keys_.Insert(key), [&step](KeyState& state) { step.ApplyTo(state); });
  return true;
}

void Limiter::LoadDefinition(Definition definition) {
  memory_.Replace(name().size(), definition.name.size());
  const bool new_policy = definition.policy != policy();
  definition_ = std::move(definition);
  if (policy().is_bucket()) drain_ = Drain(policy(), policy().limit, definition_.anchor);
  reading_ = drain_.At(0);
  if (!new_policy) return;
  keys_.ExpectEarlierDeaths();
  // An override's rate is not stored, so it has to be the one that a later load derives from this policy.
  for (const auto& [key, own] : overrides()) LoadOverride(Hash(key), {own.limit, own.drain.anchor()});
}

void Limiter::LoadOverride(const Key& key, const OverrideRecord& record) {
  overrides_.Set(key, {record.limit, policy().is_bucket() ? Drain(policy(), record.limit, record.anchor) : Drain()});
}

std::optional<Usage> Limiter::UsageOf(const Key& key, const Operation& operation) {
  const KeyState& state = StateOf(keys_.Find(key));
  const Override* own = overrides_.Find(key);
  const int64_t used = WithGauge(own, operation, [&state](const auto& gauge) { return gauge.Used(state); });
  if (used == 0) return std::nullopt;
  if (policy().algorithm == Algorithm::kSlidingWindow) return Usage{.charges = state.Charges()};
  if (policy().is_bucket()) return Usage{.femtos = BucketAt(own, operation.now).UsedFemtos(state)};
  return Usage{.femtos = Uint128{static_cast<uint64_t>(used)} * kFemtosPerUnit};
}

void Limiter::LoadUsage(const Key& key, const Usage& usage, const Operation& operation) {
  if (policy().algorithm == Algorithm::kSlidingWindow) {
    keys_.Put(key, KeyState::FromCharges(usage.charges));
  } else if (policy().is_bucket()) {
    keys_.Put(key, BucketAt(overrides_.Find(key), operation.now).StateUsing(usage.femtos));
  } else {
    keys_.Put(key, PeriodAt(operation).StateUsing(Saturate(usage.femtos / kFemtosPerUnit)));
  }
}

}  // namespace hotkv
