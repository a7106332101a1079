// The rows of the events family: an index, and each stream's blocks by their last positions.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <vector>

#include "limiter/events/event_log.h"
#include "limiter/events/event_search.h"
#include "storage/store.h"

namespace hotkv {

// Takes the log's changes. `deleted` notes how far the rows of each stream have been deleted.
void PutEvents(Batch& batch, EventLog& log, EventIndex& deleted);

// An empty one if the store has never had an event.
absl::StatusOr<EventIndex> ReadEventIndex(Store& store);

// A search of the saved events, for any thread. Whoever has made it leaves it alone until it is done.
struct EventRead {
  // Takes the store, or the reason why there is none.
  void Run(const absl::StatusOr<Store*>& store);

  EventQuery query;
  // Some have been saved, so a store without any is not the right one.
  bool expects_events = false;

  absl::StatusOr<std::vector<StreamPage>> pages{};
  std::atomic<bool> done = false;
};

}  // namespace hotkv
