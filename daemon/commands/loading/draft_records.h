// The records that fill a draft. They are a key's stored bytes, which mean the same however late they arrive: its
// override and its cold row, each with its length, or, after two empty ones, a hold, a receipt or a ban.
#pragma once

#include <functional>
#include <string_view>

#include "limiter/limiter.h"

namespace hotkv {

// Visits all that the limiter holds. A key's holds and ban come before the rest of it, which is one record.
void VisitDraftRecords(Limiter& limiter,
                       const std::function<void(std::string_view key, std::string_view record)>& visit);

// It is logged. False, with nothing changed, if the record is damaged or does not suit the draft.
[[nodiscard]] bool LoadDraftRecord(Limiter& draft, const Key& key, std::string_view record, ChangeLog& changes);

}  // namespace hotkv
