#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cluster/client/client.h"
#include "daemon/commands/front_messages.h"
#include "daemon/service/service.h"
#include "limiter/partition.h"

namespace hotkv::cluster {

// The packed message that a reply holds. Empty for an error.
template <typename Message>
std::optional<Message> MessageIn(const ReplyValue& reply) {
  return reply.type == ReplyValue::Type::kBulk ? Unpack<Message>(reply.text) : std::nullopt;
}

// Keeps the policies and figures in the service's view of the cluster up to date.
class Mirror {
 public:
  Mirror(Service& service, Client& client, const Partitions& partitions)
      : service_(service), client_(client), partitions_(partitions) {}

  // For a request that shows all limiters. What it gives, if anything, is done when a survey that began after this call
  // has ended, or after `patience_ms`. All callers share that survey, and one of many limiters serves them for a while.
  std::vector<RequestPtr> Survey(uint64_t patience_ms);
  // Asks each primary that is not away for all its limiters, unless the last survey began less than this long ago.
  void SurveyIfDue(uint64_t pause_ms);
  // Call ten times a second. It ends the waits that are overdue, and tells of limiters that were lost.
  void Review();
  // A server has restarted, failed over or evicted, so a limiter that is missing now was lost and not dropped.
  void SuspectLoss() { ++suspicions_; }
  // These two are not sent yet. They go to the limiter wherever it is by now, and may be sent again.
  Request RequestAbout(std::string_view command, std::string_view name, size_t partition,
                       std::vector<std::string_view> words = {}) const;
  Request Describe(std::string_view name, size_t partition);
  // There is a sign that the limiter has gone from this partition.
  void Verify(const std::string& name, size_t partition);
  void Take(LimiterRow row);

  // Null unless the limiter is known to be there.
  const LimiterRow* Find(std::string_view name, size_t partition) const;
  // The primary that has it is not away.
  bool CanReach(std::string_view name, size_t partition) const;
  bool IsInEveryPartition(std::string_view name) const;
  bool is_surveying() const { return surveys_out_ > 0; }
  bool has_surveyed() const { return surveys_taken_ > 0; }
  // That of a primary in the last survey, unless it only gave no answer.
  const std::string& survey_error() const { return survey_error_; }
  size_t size() const { return limiters_.size() * partitions_.count(); }
  // Empty unless a recent survey has met a limiter of another count of partitions.
  std::string FindOtherCount() const;

 private:
  struct Part {
    std::optional<LimiterRow> row;
    uint64_t surveyed_in = 0;
    // Their count when it was last seen.
    uint64_t suspicions = 0;
    bool verifying = false;
  };
  // A limiter that an admin has made, and that is gone although this daemon has not dropped it.
  struct Missing {
    uint64_t suspicions = 0;
    uint64_t since_ms = 0;
  };
  struct Waiter {
    RequestPtr request;
    uint64_t deadline_ms = 0;
  };
  using Limiters = std::map<std::string, std::vector<Part>, std::less<>>;

  bool IsFresh() const;
  void EndSurvey();
  void ReleaseWaiter();
  void TakeSurvey(const Node& from, std::vector<LimiterRow> rows);
  // Returns the end if the row is not one of ours.
  Limiters::iterator Store(LimiterRow row);
  void Publish(Limiters::iterator limiter);
  // Drops the limiters whose partitions are all abandoned. The next survey finds out what has become of them.
  void RetireAbandoned();

  Service& service_;
  Client& client_;
  const Partitions& partitions_;
  Limiters limiters_;
  uint64_t surveys_taken_ = 0;
  size_t surveys_out_ = 0;
  uint64_t survey_began_ms_ = 0;
  uint64_t survey_ended_ms_ = 0;
  std::string survey_error_;
  // The oldest first. The survey under way is for the first `served_` of them.
  std::deque<Waiter> waiters_;
  size_t served_ = 0;
  uint64_t suspicions_ = 0;
  std::map<std::string, Missing> missing_;
  std::string other_count_;
  int64_t other_count_seen_us_ = 0;
};

}  // namespace hotkv::cluster
