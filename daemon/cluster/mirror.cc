#include "daemon/cluster/mirror.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "limiter/base/text.h"

namespace hotkv::cluster {

std::vector<RequestPtr> Mirror::Survey(uint64_t patience_ms) {
  if (IsFresh()) return {};
  const auto request = std::make_shared<Request>();
  waiters_.push_back({request, client_.NowMs() + patience_ms});
  SurveyIfDue(0);
  return {request};
}

// A survey holds up its server and this daemon for a time that grows with its rows, and so does the rest after it.
bool Mirror::IsFresh() const {
  constexpr size_t kFewRows = 256;
  constexpr size_t kRowsPerMs = 5;
  return size() > kFewRows && client_.NowMs() - survey_ended_ms_ < size() / kRowsPerMs;
}

void Mirror::SurveyIfDue(uint64_t pause_ms) {
  if (is_surveying() || client_.NowMs() - survey_began_ms_ < pause_ms) return;
  served_ = waiters_.size();
  // A request may be done as soon as it is sent.
  surveys_out_ = 1;
  const auto error = std::make_shared<std::string>();
  for (Node* primary : client_.topology().primaries()) {
    if (!primary->FindTrouble().empty()) continue;
    const auto take = [this, primary, error](const Request& request) {
      if (auto rows = MessageIn<std::vector<LimiterRow>>(ReplyValue::Of(request.reply)))
        TakeSurvey(*primary, *std::move(rows));
      if (!request.error().empty() && !request.error().starts_with(kNoAnswer)) *error = request.error();
      survey_error_ = *error;
      EndSurvey();
    };
    ++surveys_out_;
    survey_began_ms_ = client_.NowMs();
    // On the connection of the changes of policy, so that its answer is never older than theirs.
    client_.SendTo(
        *primary, std::make_shared<Request>(
                      Request{.text = EncodeCommand({kSurveyCommand}), .pace = Request::Pace::kSlow, .on_done = take}));
  }
  EndSurvey();
}

void Mirror::EndSurvey() {
  if (--surveys_out_ > 0) return;
  survey_ended_ms_ = client_.NowMs();
  if (partitions_.count() > 1 && survey_error_.empty()) RetireAbandoned();
  if (IsFresh()) served_ = waiters_.size();
  while (served_ > 0) ReleaseWaiter();
  if (!waiters_.empty()) SurveyIfDue(0);
}

void Mirror::ReleaseWaiter() {
  const RequestPtr request = std::move(waiters_.front().request);
  waiters_.pop_front();
  if (served_ > 0) --served_;
  request->done = true;
  if (request->waker != nullptr) (*request->waker)();
}

void Mirror::Review() {
  // A server's INFO may tell of its restart only after a survey has missed its limiters.
  static constexpr uint64_t kSuspicionPatienceMs = 2000;
  while (!waiters_.empty() && waiters_.front().deadline_ms <= client_.NowMs()) ReleaseWaiter();
  std::erase_if(missing_, [this](const std::pair<const std::string, Missing>& entry) {
    const auto& [name, missing] = entry;
    if (missing.suspicions == suspicions_) return client_.NowMs() - missing.since_ms >= kSuspicionPatienceMs;
    ++service_.cluster_view->lost_limiters;
    Log(Severity::kWarning,
        fmt::format(
            "the cluster has lost limiter {} in a restart, a failover or an eviction; no config declares it, so "
            "define it again or restore a dump",
            Quoted(name)));
    return true;
  });
}

Request Mirror::RequestAbout(std::string_view command, std::string_view name, size_t partition,
                             std::vector<std::string_view> words) const {
  const std::string full_name = partitions_.NameIn(partition, name);
  words.insert(words.begin(), {command, full_name});
  return {.text = EncodeCommand(words), .slot = SlotOf(full_name), .pace = Request::Pace::kSlow, .repeatable = true};
}

Request Mirror::Describe(std::string_view name, size_t partition) {
  Request request = RequestAbout(kDescribeCommand, name, partition);
  request.on_done = [this, name = std::string(name), partition](const Request& done) {
    std::optional<LimiterRow> row = MessageIn<LimiterRow>(ReplyValue::Of(done.reply));
    if (const auto known = limiters_.find(name); known != limiters_.end()) {
      Part& part = known->second[partition];
      part.verifying = false;
      if (row && !row->policy && part.row && part.row->owner == Owner::kAdmin)
        missing_.try_emplace(name, Missing{part.suspicions, client_.NowMs()});
    }
    if (row) Take(*std::move(row));
  };
  return request;
}

void Mirror::Verify(const std::string& name, size_t partition) {
  const auto known = limiters_.find(name);
  if (known == limiters_.end() || std::exchange(known->second[partition].verifying, true)) return;
  client_.Send(Describe(name, partition));
}

void Mirror::Take(LimiterRow row) {
  if (const auto limiter = Store(std::move(row)); limiter != limiters_.end()) Publish(limiter);
}

const LimiterRow* Mirror::Find(std::string_view name, size_t partition) const {
  const auto known = limiters_.find(name);
  return known != limiters_.end() && known->second[partition].row ? &*known->second[partition].row : nullptr;
}

bool Mirror::CanReach(std::string_view name, size_t partition) const {
  const Node* owner = client_.topology().OwnerOf(partitions_.SlotIn(partition, name));
  return owner != nullptr && owner->FindTrouble().empty();
}

bool Mirror::IsInEveryPartition(std::string_view name) const {
  const auto known = limiters_.find(name);
  return known != limiters_.end() &&
         std::ranges::all_of(known->second, [](const Part& part) { return part.row.has_value(); });
}

std::string Mirror::FindOtherCount() const {
  constexpr int64_t kRecentUs = 10'000'000;
  return service_.clock.BootTimeUs() - other_count_seen_us_ < kRecentUs ? other_count_ : "";
}

void Mirror::TakeSurvey(const Node& from, std::vector<LimiterRow> rows) {
  ++surveys_taken_;
  for (LimiterRow& row : rows) Store(std::move(row));
  for (auto next = limiters_.begin(); next != limiters_.end();) {
    const auto limiter = next++;
    const auto& [name, parts] = *limiter;
    bool is_news = false;
    for (size_t partition = 0; partition < parts.size(); ++partition) {
      const bool was_listed = parts[partition].surveyed_in == surveys_taken_;
      is_news |= was_listed;
      // It may only be on its way to another primary.
      if (!was_listed && parts[partition].row &&
          client_.topology().OwnerOf(partitions_.SlotIn(partition, name)) == &from) {
        Verify(name, partition);
      }
    }
    if (is_news) Publish(limiter);
  }
}

void Mirror::RetireAbandoned() {
  for (const auto& [name, parts] : limiters_) {
    bool is_abandoned = true;
    for (size_t partition = 0; is_abandoned && partition < parts.size(); ++partition)
      is_abandoned = parts[partition].row ? parts[partition].row->abandoned : CanReach(name, partition);
    for (size_t partition = 0; is_abandoned && partition < parts.size(); ++partition)
      client_.Send(RequestAbout(kRetireCommand, name, partition));
  }
}

Mirror::Limiters::iterator Mirror::Store(LimiterRow row) {
  const std::optional<Partitions::Place> place = partitions_.Locate(row.name);
  if (!place) return limiters_.end();
  if (place->count != partitions_.count()) {
    other_count_ = fmt::format("cluster.partitions is {}, but the cluster has limiter {} in {} {}", partitions_.count(),
                               Quoted(place->name), place->count, place->count == 1 ? "partition" : "partitions");
    other_count_seen_us_ = service_.clock.BootTimeUs();
    return limiters_.end();
  }
  const auto limiter = limiters_.try_emplace(std::string(place->name), partitions_.count()).first;
  Part& part = limiter->second[place->partition];
  part.row = row.policy && row.owner <= Owner::kApp ? std::optional(std::move(row)) : std::nullopt;
  part.surveyed_in = surveys_taken_;
  part.suspicions = suspicions_;
  return limiter;
}

void Mirror::Publish(Limiters::iterator limiter) {
  ClusterView& view = *service_.cluster_view;
  const Operation operation = service_.OperationAt(service_.clock.Read());
  const LimiterRow* newest = nullptr;
  Figures figures;
  for (const Part& part : limiter->second) {
    if (!part.row) continue;
    figures.Add(part.row->figures);
    if (newest == nullptr || part.row->revision > newest->revision) newest = &*part.row;
  }
  Limiter* copy = view.registry.Find(limiter->first);
  if (copy != nullptr && (newest == nullptr || newest->policy->algorithm != copy->policy().algorithm)) {
    view.figures.erase(copy->id());
    view.registry.Drop(*std::exchange(copy, nullptr), operation);
  }
  if (newest == nullptr) {
    limiters_.erase(limiter);
  } else {
    if (copy == nullptr) copy = view.registry.Create({.name = limiter->first, .policy = *newest->policy}, operation);
    if (copy->policy() != *newest->policy || copy->owner() != newest->owner)
      copy->Define(*newest->policy, newest->owner, operation);
    copy->set_revision(newest->revision);
    view.figures[copy->id()] = figures;
  }
}

}  // namespace hotkv::cluster
