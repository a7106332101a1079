#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/front_messages.h"
#include "daemon/rules/fault.h"
#include "daemon/service/stand_in.h"

namespace hotkv {

// What has become of each part of one request, however often its handler runs. A part is known by its limiter's name
// and its key, so none is asked twice even if a reload or a DROP changes the others in between. It asks no limiter
// itself, apart from the stand-in.
class Ledger {
 public:
  // Places in the ledger. They last as long as it does.
  using Entries = std::vector<size_t>;

  // Starts a run of a check without an id. The parts last until its end.
  void Begin(const UsageRequest& request, rules::OnError on_error, std::span<RequestPart> parts);

  // Those that have yet to be asked.
  Entries FindOpen() const;
  // These two are only for those.
  const RequestPart& part(size_t entry) const { return *entries_[entry].part; }
  std::vector<RequestPart> PartsToAsk(const Entries& entries) const;
  const std::string& limiter_name(size_t entry) const { return entries_[entry].limiter; }
  bool empty() const { return entries_.empty(); }
  // It is only weighed once nothing more is to be charged, since it is refused.
  UsageRequest RequestToAsk(const Entries& asked = {}) const;
  bool is_all_or_nothing() const { return request_.hits != Charging::kAlways; }

  // They are asked as RequestToAsk says now.
  void MarkSent(const Entries& entries);
  // Those that a failure has kept from being charged are open again. False, with no change, if it is no answer for
  // them.
  [[nodiscard]] bool Take(const Entries& entries, const RequestAnswer& answer);
  void Fail(size_t entry, rules::Fault fault, std::string_view error, std::optional<int64_t> own_limit = {});
  // Does what on_error says with those that have failed. Those that were only weighed are open again if a reload has
  // taken away what refused the request.
  void Review(StandIn& stand_in, Now now);

  // None is open or sent. Gives each part its decision.
  RequestResult Finish(StandIn& stand_in, Now now, std::vector<rules::PartFault>& faults);

 private:
  enum class State : uint8_t { kOpen, kSent, kFailed, kLeftOut, kDecided };
  struct Entry {
    std::string limiter;
    std::string key;
    // Null if this run does not have it.
    RequestPart* part = nullptr;
    State state = State::kOpen;
    LongDecision decision{};
    rules::Fault fault = rules::Fault::kNone;
    std::string error{};
    std::optional<int64_t> own_limit{};
    // It has units, and was asked without being charged them.
    bool weighed = false;
    // What the stand-in has been charged.
    int64_t reserved = 0;
  };

  static RequestPart PartToAsk(const Entry& entry);
  void Blame(size_t entry, const RequestAnswer::Part& answer);
  void Approximate(Entry& entry, StandIn& stand_in, Now now);
  void GiveBack(Entry& entry, StandIn& stand_in, Now now) const;

  UsageRequest request_;
  rules::OnError on_error_ = rules::OnError::kApproximate;
  std::vector<Entry> entries_;
  // The entry of each of this run's parts.
  Entries of_parts_;
};

}  // namespace hotkv
