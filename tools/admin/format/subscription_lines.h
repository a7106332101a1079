// What a dump says of a key's schedule and books. A line's share of the books travels in its record's bytes, as Books
// with one note or one grant.
#pragma once

#include <optional>
#include <string>

#include "limiter/limiter.h"
#include "tools/admin/format/fields.h"
#include "tools/admin/format/json.h"
#include "tools/admin/format/records.h"

namespace hotkv::admin {

// Each visits the records of one key's lines.
void VisitAnchorLine(Limiter& limiter, const Key& key, const Operation& operation, const SideVisitor& visit);
void VisitLinesOfBooks(Limiter& limiter, const Key& key, const Operation& operation, const SideVisitor& visit);
void VisitClosedLines(Limiter& limiter, const Key& key, const Operation& operation, const SideVisitor& visit);

// The fields that SideLineType does not name. They do nothing for other kinds.
void WriteSubscriptionFields(JsonWriter& writer, const SideRecord& record);
void ReadSubscriptionFields(Fields& fields, SideLine& line);

// Loads an anchor, a grant, unpaid units or a closed period. False if the key has that already.
[[nodiscard]] bool LoadSubscriptionLine(Limiter& limiter, const Key& key, const SideRecord& record,
                                        const Operation& operation);

}  // namespace hotkv::admin
