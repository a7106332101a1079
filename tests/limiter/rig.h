#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/limits/limit_editor.h"
#include "limiter/registry.h"
#include "limiter/requests/account.h"
#include "limiter/requests/request.h"
#include "limiter/sweeper.h"
#include "tests/model/values.h"

namespace hotkv {

// One limiter in a registry of its own, on a fake clock.
class Rig {
 public:
  // A check of the key "k", some milliseconds after the start.
  struct Row {
    int64_t at_ms;
    int64_t cost;
    Decision reply;
  };

  explicit Rig(const Policy& policy, Now start = kTestStart)
      : start_(start), now_(start), limiter_(Add("first", policy)) {}

  Limiter& Add(const std::string& name, const Policy& policy) {
    EXPECT_EQ(FindFault(policy), std::nullopt);
    return *registry_.Create({.name = name, .policy = policy}, operation());
  }

  Rig& At(int64_t ms) { return AtMicros(ms * 1000); }
  Rig& AtMicros(int64_t us) {
    now_ = Later(now_, start_.steady_us + us - now_.steady_us);
    return *this;
  }
  Rig& StepWall(int64_t ms) {
    now_ = Later(now_, 0, ms * 1000);
    return *this;
  }

  void Play(std::initializer_list<Row> rows) {
    for (const Row& row : rows) {
      EXPECT_EQ(At(row.at_ms).Check("k", row.cost), row.reply) << "at " << row.at_ms << " ms, cost " << row.cost;
    }
  }

  Decision Check(std::string_view key, int64_t cost = 1) {
    const OrFailure<Decision> reply = Account(limiter_, limiter_.Hash(key), operation()).Check(cost);
    EXPECT_EQ(reply.failure, Failure::kNone) << key;
    return reply.value;
  }
  Failure TryCheck(std::string_view key, int64_t cost = 1) {
    return Account(limiter_, limiter_.Hash(key), operation()).Check(cost).failure;
  }
  // Charges the keys "0", "1" and so on.
  void Fill(int count) {
    for (int i = 0; i < count; ++i) ASSERT_TRUE(Check(std::to_string(i)).allowed);
  }
  LongDecision Peek(std::string_view key) { return Account(limiter_, limiter_.Hash(key), operation()).LongPeek(); }
  LongDecision Adjust(std::string_view key, int64_t delta, int64_t age_ms = 0) {
    const OrFailure<LongDecision> reply = Account(limiter_, limiter_.Hash(key), operation()).Adjust(delta, age_ms);
    EXPECT_EQ(reply.failure, Failure::kNone) << key;
    return reply.value;
  }
  // Each of these has an id, and one part.
  Failure Hold(std::string_view key, std::string_view id, int64_t cost, int64_t ttl_ms = kMinute) {
    return Run({.kind = UsageRequest::Kind::kHold, .id = id, .ttl_ms = ttl_ms}, key, cost);
  }
  Failure Settle(std::string_view key, std::string_view id, int64_t units) {
    return Run({.kind = UsageRequest::Kind::kSettle, .id = id}, key, units);
  }
  Failure CheckOnce(std::string_view key, std::string_view id, int64_t cost = 1) { return Run({.id = id}, key, cost); }
  Failure Run(const UsageRequest& request, std::string_view key, int64_t units) {
    return RunRequest(request, {&limiter_, limiter_.Hash(key), units}, operation()).failure;
  }
  void Reset(std::string_view key) { Account(limiter_, limiter_.Hash(key), operation()).Reset(); }
  void Define(const Policy& policy) { limiter_.Define(policy, Owner::kAdmin, operation()); }
  void Override(std::string_view key, std::optional<int64_t> limit, int64_t ttl_ms = 0) {
    const int64_t until_us = ttl_ms > 0 ? now_.steady_us + (ttl_ms * 1000) : 0;
    EXPECT_EQ(LimitEditor(limiter_, operation()).SetOverride(limiter_.Hash(key), limit, until_us), Failure::kNone)
        << key;
  }
  void Assign(std::string_view key, std::string_view plan) {
    LimitEditor(limiter_, operation()).Assign(limiter_.Hash(key), plan);
  }
  // Runs the sweeper until it rests, and returns how many steps that took.
  int Sweep() {
    int steps = 1;
    while (sweeper_.Step(registry_, operation())) ++steps;
    return steps;
  }

  Operation operation() { return {now_, changes_}; }
  ChangeLog& changes() { return changes_; }
  Registry& registry() { return registry_; }
  Limiter& limiter() { return limiter_; }
  Totals totals() const { return limiter_.tally().totals; }
  size_t key_count() const { return limiter_.keys().size(); }

 private:
  Now start_;
  Now now_;
  ChangeLog changes_;
  Registry registry_{0x5EED};
  Sweeper sweeper_;
  Limiter& limiter_;
};

}  // namespace hotkv
