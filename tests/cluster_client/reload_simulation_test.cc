// Visitors pass a real gate in front of a cluster in trouble, while its config is reloaded and its limiters are
// dropped.
#include <fmt/format.h>

#include <list>
#include <map>
#include <set>

#include "daemon/cluster/front.h"
#include "daemon/http/site.h"
#include "tests/cluster_client/disturbed_cluster.h"

namespace hotkv::cluster {
namespace {

constexpr int64_t kGateDeadlineMs = 200;
constexpr std::array kLimiterNames = {"first", "second", "full"};

// One request, from an address of its own.
class Visitor final : private Link {
 public:
  Visitor(http::Site& site, size_t number, uint64_t now_ms)
      : address(fmt::format("10.1.{}.{}", number / 256, number % 256)),
        came_ms(now_ms),
        input_(fmt::format("GET /gate/api HTTP/1.1\r\nX-Forwarded-For: {}\r\n\r\n", address)),
        protocol_(site.Open(*this)) {}

  // Empty while it waits.
  std::string Ask() {
    if (std::exchange(woken_, false)) input_.erase(0, protocol_->Consume(input_));
    return std::string(protocol_->Sendable());
  }

  std::string address;
  uint64_t came_ms;

 private:
  void Wake() override { woken_ = true; }
  void Abort() override { ADD_FAILURE() << "the gate has closed a connection"; }
  const Peer& peer() const override { return peer_; }
  size_t input_bytes() const override { return input_.size(); }
  size_t output_bytes() const override { return 0; }
  bool HasHungUp() const override { return false; }
  bool HasUnreadInput() const override { return false; }

  Peer peer_ = {.ip = "127.0.0.1", .address = "127.0.0.1:1", .local_address = "127.0.0.1:2", .same_host = true};
  bool woken_ = true;
  std::string input_;
  std::unique_ptr<Protocol> protocol_;
};

class ReloadSimulation : public DisturbedCluster {
 protected:
  ReloadSimulation() {
    cluster_.module = [this](size_t server, const ReplyValue& command) {
      const std::string message = RunInModule(server, command);
      return fmt::format("${}\r\n{}\r\n", message.size(), message);
    };
    service_.config.settings.cluster_partitions = 4;
    Reload();
    front_.emplace(cluster_.OpenTransport(), service_, FakeCluster::access());
    while (!front_->ContinueStarting()) Step();
  }

  // The second rule has a key of its own, which often lies in another partition.
  void Reload() {
    DeclaredGate gate = {.name = "api", .rules = {{.name = "own"}, {.name = "marked"}}, .deadline_ms = kGateDeadlineMs};
    gate.on_error = static_cast<rules::OnError>(Draw(3));
    gate.rules[1].key.parts.push_back({KeyPart::Source::kText, "marked"});
    service_.config.limiters.clear();
    for (const std::string name : kLimiterNames) {
      const Policy policy = {.algorithm = Algorithm::kFixedWindow,
                             .limit = static_cast<int64_t>(1000 + Draw(2)),
                             .window_ms = kMaxWindowMs,
                             .max_keys = name == "full" ? 200 : 0};
      service_.config.limiters.push_back({name, policy});
      for (DeclaredRule& rule : gate.rules) {
        rule.cost = Draw(2) == 0 ? 1 : 10;
        if (rule.limiters.empty() || Draw(2) == 0) rule.limiters.push_back(name);
      }
    }
    service_.config.gates = {gate};
    site_.Configure();
    if (front_) front_->ApplyConfig();
  }

  void DropSomeLimiter() {
    if (servers_.limiters().empty()) return;
    const auto place = static_cast<ptrdiff_t>(Draw(servers_.limiters().size()));
    servers_.Drop(*std::next(servers_.limiters().begin(), place)->second, Operation::Unsaved(clock_.Read()));
  }

  void Step() {
    cluster_.Run(1);
    std::erase_if(visitors_, [this](Visitor& visitor) {
      const std::string answer = visitor.Ask();
      EXPECT_LE(cluster_.now_ms() - visitor.came_ms, kGateDeadlineMs + 10) << visitor.address << " waits too long";
      if (answer.starts_with("HTTP/1.1 200") && answer.find("X-RateLimit-Error") == std::string::npos) {
        EXPECT_TRUE(charged_keys_.contains(visitor.address)) << "it has passed without a charge: " << answer;
        ++exact_answers_;
      }
      return !answer.empty();
    });
    while (front_->Upkeep() == 0) {
    }
  }

  // All servers share one registry, so that a slot takes its limiters along.
  std::string RunInModule(size_t server, const ReplyValue& command) {
    const Operation operation = Operation::Unsaved(clock_.Read());
    const std::string& name = command[1].text;
    const auto row = [&] {
      return servers_.Find(name) != nullptr ? LimiterRow::Of(*servers_.Find(name)) : LimiterRow{name};
    };
    if (command[0].text == kRequestCommand) return Pack(RunMessage(command, operation));
    if (command[0].text == kDescribeCommand) return Pack(row());
    if (command[0].text == kRefusedCommand) return "OK";
    if (command[0].text == kOldKeysCommand) return Pack(OldKeysAnswer());
    if (command[0].text == kDeclareCommand) {
      const Declaration declaration = Unpack<Declaration>(command[2].text).value();
      return Pack(DeclareAnswer{Declare(servers_, name, declaration, operation).value(), row()});
    }
    EXPECT_EQ(command[0].text, kSurveyCommand);
    std::vector<LimiterRow> rows;
    for (const auto& [id, limiter] : servers_.limiters()) {
      if (cluster_.slots.at(FakeCluster::SlotOfName(limiter->name())).owner == server)
        rows.push_back(LimiterRow::Of(*limiter));
    }
    return Pack(rows);
  }

  RequestAnswer RunMessage(const ReplyValue& command, const Operation& operation) {
    const RequestMessage message = Unpack<RequestMessage>(command[1].text).value();
    std::vector<RequestPart> parts(message.parts.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      Limiter* limiter = servers_.Find(command[2 + i].text);
      if (limiter == nullptr) return RequestAnswer::Of(RequestResult::Blame(parts[i], Failure::kNoLimiter), parts);
      parts[i] = {limiter, limiter->Hash(message.parts[i].key), message.parts[i].units};
    }
    const RequestResult result = Execute(message.request, parts, operation);
    for (const RequestPart& part : parts) {
      if (!result.allowed || message.request.only_weigh) break;
      EXPECT_EQ(++charges_[part.limiter->name() + " " + std::string(part.key.bytes)], 1)
          << part.key.bytes << " is charged twice";
      charged_keys_.emplace(part.key.bytes);
    }
    return RequestAnswer::Of(result, parts);
  }

  Clock clock_{[this] {
    const auto us = static_cast<int64_t>(cluster_.now_ms()) * 1000;
    return Now{.steady_us = us, .wall_us = 1'900'000'000'000'000 + us};
  }};
  Persistence persistence_{clock_, [] {}};
  Service service_ = {.clock = clock_, .persistence = persistence_};
  Registry servers_{/*seed=*/1};
  // By limiter and key.
  std::map<std::string, int> charges_;
  std::set<std::string, std::less<>> charged_keys_;
  size_t exact_answers_ = 0;
  std::optional<Front> front_;
  http::Site site_{service_, [] { return http::ClientLoads(); }};
  std::list<Visitor> visitors_;
};

TEST_P(ReloadSimulation, ChargesNothingTwiceAndKeepsNobodyWaiting) {
  size_t count = 0;
  for (int ms = 0; ms < 3000; ++ms) {
    if (Draw(60) == 0) Disturb();
    if (Draw(25) == 0) Reload();
    if (Draw(400) == 0) DropSomeLimiter();
    if (Draw(3) == 0) visitors_.emplace_back(site_, count++, cluster_.now_ms());
    Step();
    // A visitor has one request under way, and a reload one for each limiter and partition, for up to 3.5 s.
    ASSERT_LE(front_->client().outstanding(), visitors_.size() + 3000);
    ASSERT_FALSE(HasFailure());
  }
  Heal(/*ms=*/0);
  for (int ms = 0; ms < 10'000; ++ms) Step();
  EXPECT_TRUE(visitors_.empty());
  EXPECT_EQ(service_.unapplied, std::set<std::string>());
  EXPECT_EQ(servers_.limiters().size(), 4 * kLimiterNames.size());
  EXPECT_GT(exact_answers_, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ReloadSimulation, testing::Range(0U, 20U));

}  // namespace
}  // namespace hotkv::cluster
