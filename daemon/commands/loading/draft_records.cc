#include "daemon/commands/loading/draft_records.h"

#include <algorithm>
#include <vector>

#include "limiter/cold/key_mover.h"
#include "limiter/saving/applier.h"

namespace hotkv {

void VisitDraftRecords(Limiter& limiter,
                       const std::function<void(std::string_view key, std::string_view record)>& visit) {
  using enum SideRecord::Kind;
  const auto& overrides = limiter.limits().overrides().index();
  ByteBuffer out;
  const auto begin_record = [&out](std::string_view own, std::string_view row) {
    out.Clear();
    out.AppendSized(own);
    out.AppendSized(row);
  };
  std::vector<std::string> keys;
  uint64_t hash = 0;
  do {
    const uint64_t last = std::min(limiter.PageEnd(hash), overrides.ShardEnd(hash));
    keys.clear();
    const auto add_key = [&keys](const auto& entry) { keys.emplace_back(entry.key.view()); };
    const auto add_side_record = [&](std::string_view key, const SideRecord& record) {
      if (record.kind != kReceipt && record.kind != kHold && record.kind != kBan) return void(keys.emplace_back(key));
      begin_record({}, {});
      AppendSideRecord(out, record);
      visit(key, out.view());
    };
    limiter.keys().VisitShard(hash, add_key, last);
    overrides.VisitShard(hash, add_key, last);
    limiter.VisitSideRecords(hash, add_side_record, last);
    std::ranges::sort(keys);
    keys.erase(std::ranges::unique(keys).begin(), keys.end());
    for (const std::string& bytes : keys) {
      const Key key = limiter.Hash(bytes);
      const OverrideRecord* own = limiter.OverrideOf(key, 0);
      begin_record(own != nullptr ? Encode(*own) : "", KeyMover(limiter).RowOf(key).Encode());
      visit(bytes, out.view());
    }
    hash = last + 1;
  } while (hash != 0);
}

bool LoadDraftRecord(Limiter& draft, const Key& key, std::string_view record, ChangeLog& changes) {
  using enum SideRecord::Kind;
  ByteReader in(record);
  const std::string_view own = in.Sized();
  const std::string_view row_bytes = in.Sized();
  const auto side = in.Skip(kSideTag) ? std::optional(ReadSideRecord(in)) : std::nullopt;
  std::optional<ColdRow> row = row_bytes.empty() ? ColdRow() : ColdRow::Decode(row_bytes);
  KeyMover mover(draft);
  if (!in.finished() || !row || (!row_bytes.empty() && !mover.CanTake(*row))) return false;
  Applier applier(draft);
  if (side) {
    const bool stands_alone = side->kind == kReceipt || side->kind == kHold || side->kind == kBan;
    if (!stands_alone || !own.empty() || !row_bytes.empty() || !applier.LoadSideRecord(key, *side)) return false;
    changes.AddSideRecord(draft.id(), key.bytes, *side);
    return true;
  }
  // A copy that replays two rows of one key need not come to the same result.
  if (const ColdRow old = mover.RowOf(key); !old.state.empty() || !old.records.empty()) return false;
  if (!own.empty()) {
    if (!applier.LoadOverride(key.bytes, own)) return false;
    changes.Add({DefinitionChange::Kind::kSetOverride, draft.id(), std::string(key.bytes), std::string(own)});
  }
  mover.MoveIn(key, *std::move(row), changes);
  return true;
}

}  // namespace hotkv
