#include "storage/event_rows.h"

#include <string>
#include <utility>

#include "limiter/base/status_macros.h"
#include "storage/layout.h"

namespace hotkv {
namespace {

constexpr std::string_view kEventIndexKey = "index";

std::string EventRowKey(EventStream stream, int64_t position) {
  return static_cast<char>(stream) + RowKey(static_cast<uint64_t>(position));
}

absl::Status SearchStream(Store& store, EventStream stream, StreamSearch& search) {
  if (!search.wants_more()) return absl::OkStatus();
  const auto take = [&search](std::string_view key, std::string_view block) {
    key.remove_prefix(1);
    const std::optional<uint64_t> last = TakeNumber(key);
    if (!last || !search.Take(static_cast<int64_t>(*last), block)) return absl::DataLossError("an event is damaged");
    return search.wants_more() ? absl::OkStatus() : absl::CancelledError();
  };
  const absl::Status status =
      store.Scan(Family::kEvents, EventRowKey(stream, search.from() + 1), EventRowKey(stream, kMaxInteger), take);
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

absl::StatusOr<std::vector<StreamPage>> SearchEvents(Store& store, const EventRead& read) {
  ASSIGN_OR_RETURN(const EventIndex index, ReadEventIndex(store));
  std::vector<StreamPage> pages;
  if (index.epoch == 0 && read.expects_events) return absl::UnavailableError("the store is closed");
  if (index.epoch == 0) return pages;
  for (const EventStream stream : kEventStreams) {
    StreamSearch search(read.query, index, stream);
    RETURN_IF_ERROR(SearchStream(store, stream, search));
    ASSIGN_OR_RETURN(const EventIndex later, ReadEventIndex(store));
    pages.push_back(search.Finish(later));
  }
  return pages;
}

}  // namespace

void PutEvents(Batch& batch, EventLog& log, EventIndex& deleted) {
  log.TakeBlocks([&batch](EventStream stream, EventBlock block) {
    batch.Put(Family::kEvents, EventRowKey(stream, block.last), std::move(block.bytes));
  });
  for (const EventStream stream : kEventStreams) {
    const int64_t gone = log.index()[stream].thrown_away;
    if (std::exchange(deleted[stream].thrown_away, gone) != gone)
      batch.DeleteRange(Family::kEvents, EventRowKey(stream, 0), EventRowKey(stream, gone + 1));
  }
  batch.Put(Family::kEvents, std::string(kEventIndexKey), log.index().Encode());
}

absl::StatusOr<EventIndex> ReadEventIndex(Store& store) {
  ASSIGN_OR_RETURN(const std::string row, store.Get(Family::kEvents, {{std::string(kEventIndexKey)}}).front());
  std::optional<EventIndex> index = row.empty() ? EventIndex() : EventIndex::Decode(row);
  if (!index) return absl::DataLossError("the index of 'events' is damaged");
  return *std::move(index);
}

void EventRead::Run(const absl::StatusOr<Store*>& store) {
  pages = store.ok() ? SearchEvents(**store, *this) : store.status();
  done = true;
}

}  // namespace hotkv
