#include "limiter/cold/cold_range.h"

#include "limiter/applier.h"
#include "limiter/cold/key_mover.h"

namespace hotkv {

ColdCopy::ColdCopy(Limiter& original, const ColdRange& range, const Operation& operation)
    : operation_{operation.now, unsaved_},
      limiter_(original.id(), original.definition(), original.keys().seed(), budget_) {
  original.WindowMs(operation);  // A period has to end where that is logged.
  Applier(limiter_).LoadTally(original.tally());
  for (const auto& [place, bytes] : range.rows) {
    KeyMover(limiter_).Load({place.second, place.first}, ColdRow::Decode(bytes).value());
  }
}

}  // namespace hotkv
