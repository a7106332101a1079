#include "daemon/cluster/cluster_events.h"

#include <algorithm>
#include <utility>

#include "daemon/cluster/mirror.h"
#include "daemon/commands/errors.h"
#include "daemon/commands/front_messages.h"

namespace hotkv::cluster {

ClusterEventSearch::ClusterEventSearch(Client& client, EventQuery query, std::string prefix, const Waker& waker) {
  query.prefix = std::move(prefix);
  const std::string text = EncodeCommand({kEventsCommand, Pack(query)});
  for (Node* primary : client.topology().primaries()) {
    const auto request =
        std::make_shared<Request>(Request{.text = text, .pace = Request::Pace::kSlow, .repeatable = true});
    client.SendTo(*primary, request);
    requests_.emplace_back(request, waker);
  }
}

bool ClusterEventSearch::done() const {
  return std::ranges::all_of(requests_, [](const Awaited& request) { return request->done; });
}

// With a server left out, its part of the cursor would be lost.
FoundEvents ClusterEventSearch::EventsFor(const EventQuery& /*query*/) const {
  const std::string failure = std::string(kNoAnswer) + " the events cannot be read: ";
  if (requests_.empty()) return {.error = failure + "no server is known"};
  FoundEvents found;
  for (const Awaited& request : requests_) {
    const auto pages = MessageIn<std::vector<StreamPage>>(ReplyValue::Of(request->reply));
    if (!pages) return {.error = failure + std::string(request->error())};
    found.pages.insert(found.pages.end(), pages->begin(), pages->end());
  }
  return found;
}

void RefusalReporter::Step(bool hurry) {
  constexpr uint64_t kPauseMs = 250;
  if (request_ && !request_->done) return;
  // Those in doubt are given up, since they must not be counted twice.
  const bool has_failed = request_ && !request_->error().empty() && !request_->in_doubt();
  for (ByteReader in(has_failed ? sent_.view() : ""); !in.empty();) sums_.Add(ReadEvent(in));
  request_.reset();
  sent_ = {};
  if (sums_.empty() || has_failed || (!hurry && client_.NowMs() - sent_ms_ < kPauseMs)) return;

  // All daemons send them to one partition, or else a refusal that has no key to go by would be summed in several.
  const std::string& prefix = partitions_.PrefixOf(0);
  sums_.Visit([this](const Event& sum) { AppendEvent(sent_, sum); });
  sums_.Clear();
  sent_ms_ = client_.NowMs();
  request_ = client_.Send(Request{.text = EncodeCommand({kRefusedCommand, prefix, sent_.view()}),
                                  .slot = partitions_.SlotIn(0, ""),
                                  .pace = Request::Pace::kSlow});
}

}  // namespace hotkv::cluster
