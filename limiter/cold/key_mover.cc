#include "limiter/cold/key_mover.h"

#include <algorithm>

namespace hotkv {

template <typename UseTable>
void KeyMover::ForEachTable(UseTable use) {
  use(limiter_.keys_);
  use(limiter_.limits_.plans().assignments());
  if (!limiter_.sides_) return;
  use(limiter_.sides_->closed_periods().table());
  use(limiter_.sides_->anchors().table());
  use(limiter_.sides_->books());
  use(limiter_.sides_->copy_notes());
}

bool KeyMover::IsInMemory(const Key& key) {
  bool found = false;
  ForEachTable([&](auto& table) { found = found || table.Find(key) != nullptr; });
  return found || MustStay(key);
}

bool KeyMover::UseOtherRecords(const Key& key) {
  const auto warm = [&key](auto& table) {
    auto* entry = table.Find(key);
    if (entry != nullptr) entry->key.Warm();
    return entry != nullptr;
  };
  SideTable* sides = limiter_.sides_.get();
  return warm(limiter_.limits_.plans().assignments()) ||
         (sides != nullptr && (warm(sides->closed_periods().table()) || warm(sides->anchors().table()) ||
                               warm(sides->books()) || warm(sides->copy_notes()))) ||
         MustStay(key);
}

bool KeyMover::MustStay(const Key& key) {
  return limiter_.limits_.overrides().Find(key) != nullptr ||
         (limiter_.sides_ && (limiter_.HasHolds(key) || limiter_.sides_->bans().Find(key) != nullptr));
}

KeyMover::Survey KeyMover::SurveyShard(uint64_t first_hash, bool cools) {
  Survey survey;
  ForEachTable([&](auto& table) { survey.last_hash = std::min(survey.last_hash, table.ShardEnd(first_hash)); });
  const bool some_must_stay = limiter_.sides_ || !limiter_.limits_.empty();
  ForEachTable([&](auto& table) {
    if (cools) table.Cool(first_hash, survey.last_hash);
    const auto look_at = [&](const auto& entry) {
      ++survey.looked_at;
      if (some_must_stay && MustStay(limiter_.Hash(entry.key.view()))) return;
      if (entry.key.is_warm()) {
        // Half of a shard may be spare, and the index comes on top.
        survey.warm_bytes +=
            (5 * (sizeof entry + StoredKey::ExtraFor(entry.key.view().size())) / 2) + entry.value_heap_bytes();
      } else {
        survey.unused.emplace_back(limiter_.Hash(entry.key.view()).hash, entry.key.view());
      }
    };
    table.VisitShard(first_hash, look_at, survey.last_hash);
  });
  std::ranges::sort(survey.unused);
  if (!some_must_stay) return survey;

  survey.unused.erase(std::ranges::unique(survey.unused).begin(), survey.unused.end());
  std::erase_if(survey.unused, [this](const auto& found) {
    bool is_warm_elsewhere = false;
    ForEachTable([&](auto& table) {
      const auto* entry = table.Find({found.second, found.first});
      is_warm_elsewhere |= entry != nullptr && entry->key.is_warm();
    });
    return is_warm_elsewhere;
  });
  return survey;
}

KeyMover::Survey KeyMover::SurveyClosedPeriods(uint64_t first_hash) {
  if (!limiter_.sides_) return {};
  const auto& table = limiter_.sides_->closed_periods().table();
  Survey survey = {.last_hash = table.ShardEnd(first_hash)};
  table.VisitShard(first_hash, [&](const auto& entry) {
    ++survey.looked_at;
    const Key key = limiter_.Hash(entry.key.view());
    if (!limiter_.keys_.Contains(key) && !MustStay(key)) survey.unused.emplace_back(key.hash, key.bytes);
  });
  std::ranges::sort(survey.unused);
  return survey;
}

void KeyMover::ShrinkShard(uint64_t hash) {
  ForEachTable([hash](auto& table) { table.Shrink(hash); });
}

ColdRow KeyMover::RowOf(const Key& key) {
  ColdRow row;
  if (const Entry* entry = limiter_.keys_.Find(key)) {
    const KeyState& state = entry->value;
    row.state = state.has_log() ? KeyState::FromCharges(state.Charges()) : KeyState(state.high(), state.low());
  }
  if (!limiter_.PlanOf(key).empty()) {
    row.records.push_back(limiter_.limits_.plans().RecordOf(key));
  }
  if (!limiter_.sides_) return row;
  if (const auto* notes = limiter_.sides_->copy_notes().Find(key)) row.records.push_back(notes->value.AsRecord());
  if (const std::optional<Schedule> schedule = limiter_.ScheduleOf(key)) row.records.push_back(schedule->AsRecord());
  if (const std::string_view books = limiter_.sides_->BooksOf(key); !books.empty()) {
    row.records.push_back({.kind = SideRecord::Kind::kBooks, .bytes = books});
  }
  for (const ClosedPeriods::Usage& usage : limiter_.sides_->closed_periods().Of(key)) {
    row.records.push_back(usage.AsRecord());
  }
  return row;
}

int64_t KeyMover::FirstDeathUs(const Key& key) {
  const auto* notes = limiter_.sides_ ? limiter_.sides_->copy_notes().Find(key) : nullptr;
  const int64_t notes_us = notes != nullptr ? notes->value.until_us : kMaxInteger;
  if (limiter_.keys_.Find(key) != nullptr) return std::min(notes_us, limiter_.keys_.SweepAtUs(key.hash));
  return limiter_.limits_.plans().IsRequested(key) ? 0 : notes_us;
}

bool KeyMover::CanTake(const ColdRow& row) const {
  const auto fits = [this](const SideRecord& record) {
    if (record.is_of_plan()) return limiter_.policy().FindPlan(record.plan) != nullptr;
    return record.kind == SideRecord::Kind::kCopyNotes || limiter_.facts().has_periods;
  };
  return limiter_.meter_.CanHold(row.state) && std::ranges::all_of(row.records, fits);
}

void KeyMover::MoveOut(const Key& key, ChangeLog& changes) {
  changes.AddSideRecord(limiter_.id_, key.bytes, {.kind = SideRecord::Kind::kMovedOut});
  Forget(key);
}

void KeyMover::MoveIn(const Key& key, ColdRow row, ChangeLog& changes) {
  if (!row.state.empty()) changes.SetState(limiter_.id_, key.bytes, row.state);
  for (const SideRecord& record : row.records) changes.AddSideRecord(limiter_.id_, key.bytes, record);
  Load(key, std::move(row));
  ForEachTable([&key](auto& table) {
    if (auto* entry = table.Find(key)) entry->key.ExpectFirstUse();
  });
}

void KeyMover::Forget(const Key& key) {
  if (SideTable* sides = limiter_.sides_.get()) {
    // A copy may still have a ban or holds that had lapsed, since sweeps are not logged.
    sides->Apply(key, {.kind = SideRecord::Kind::kEndOfAllHolds});
    sides->Apply(key, {.kind = SideRecord::Kind::kEndOfBans});
    sides->Apply(key, {.kind = SideRecord::Kind::kBooks});
    sides->Apply(key, {.kind = SideRecord::Kind::kCopyNotes});
    sides->closed_periods().Erase(key);
    sides->anchors().Erase(key);
  }
  limiter_.limits_.plans().Assign(key, {});
  if (Entry* entry = limiter_.keys_.Find(key)) limiter_.keys_.Erase(key, *entry);
}

void KeyMover::Load(const Key& key, ColdRow row) {
  if (!row.state.empty()) limiter_.keys_.Put(key, std::move(row.state));
  for (const SideRecord& record : row.records) limiter_.ApplySideRecord(key, record);
}

}  // namespace hotkv
