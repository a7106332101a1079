// One fixed window with anchors and grants, as docs/commands.md describes it. Unlike limiter/, it turns each key's
// periods as time passes, and writes each closed one down. Its clock is never wrong.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/model/command.h"
#include "tests/model/model_records.h"

namespace hotkv {

// The limiter that this model stands for, and its keys.
inline const std::string kSubscriptions = "subscriptions";
inline const std::vector<std::string> kSubscribers = {"k", "j", "a key too long to be held inline"};

// The first turn after this moment. The zone, if any, is Asia/Kolkata, and the window is no year.
int64_t NextTurnMs(const Policy& policy, std::optional<int64_t> anchor_ms, int64_t ms);

class ModelSubscriptions {
 public:
  ModelSubscriptions(Policy policy, Now now);

  Answer Run(const ModelCommand& command);
  // The first way in which the limiter differs; empty if none does.
  std::string Difference(Limiter& limiter, const Operation& operation) const;

  const Policy& policy() const { return policy_; }
  std::optional<int64_t> AnchorOf(const std::string& key) const { return customers_.at(key).anchor_ms; }
  int64_t PeriodEndOf(const std::string& key) const { return customers_.at(key).period.end_ms; }

 private:
  struct Period {
    int64_t start_ms = 0;
    int64_t end_ms = 0;
    int64_t used = 0;
    int64_t paid = 0;
    int64_t unpaid = 0;
    // Once it is closed.
    int64_t limit = 0;
    std::string plan{};
  };
  struct Grant {
    std::string id;
    int64_t units = 0;
    int64_t until_ms = 0;
    int64_t spent = 0;
    int64_t paid_in_period = 0;
  };
  struct Customer {
    std::optional<int64_t> anchor_ms;
    Period period;
    // The latest first.
    std::deque<Period> closed;
    // As they were made.
    std::vector<Grant> grants;
    std::string plan;
    std::optional<int64_t> own_limit;
    int64_t own_until_us = 0;
  };

  void MoveTo(Now now);
  void Close(Customer& customer, int64_t end_ms, int64_t steady_us) const;
  void Anchor(Customer& customer, const ModelCommand& command) const;
  static void SetGrant(Customer& customer, const ModelCommand& command);
  Answer Request(const ModelCommand& command);
  void Charge(Customer& customer, int64_t units) const;
  void Refund(Customer& customer, int64_t units, int64_t age_ms) const;

  Answer Weigh(const std::string& key, int64_t cost) const;
  Answer Short(const std::string& key, Answer decision) const;
  Answer Standing(const std::string& key) const;
  Answer Keys(const ModelCommand& command) const;
  // Places among the grants, in the order of spending.
  static std::vector<size_t> InOrder(const Customer& customer);
  int64_t Left(const Grant& grant) const;
  int64_t Credits(const Customer& customer) const;
  int64_t Held(const std::string& key) const;
  // Empty while the key is blocked.
  std::optional<int64_t> LimitOf(const Customer& customer) const;
  int64_t LimitBeneathBlock(const Customer& customer, int64_t steady_us) const;

  Policy policy_;
  Now now_;
  std::map<std::string, Customer> customers_;
  ModelRecords holds_;
};

}  // namespace hotkv
