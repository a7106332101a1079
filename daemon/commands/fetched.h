#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "limiter/cold/cold_range.h"
#include "limiter/events/event_search.h"

namespace hotkv {

struct FoundEvents {
  std::vector<StreamPage> pages{};
  // With its kind; empty if there is none.
  std::string error{};
};

// What a command reads beside its limiters. A host that has to wait for it has done so before the handler runs.
class Fetched {
 public:
  virtual ~Fetched() = default;

  // For KEYS on a limiter with cold rows: those from the cursor on. Null if there are none.
  virtual const ColdRange* RangeFrom(const Limiter& /*limiter*/, uint64_t /*first_hash*/) const { return nullptr; }
  virtual FoundEvents EventsFor(const EventQuery& query) const = 0;
};

}  // namespace hotkv
