// What a gate does when a limiter cannot decide. Keys with the same {tag} meet in one partition of a cluster.
#include <nlohmann/json.hpp>

#include "tests/http/ruled_gate.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

class OnError : public RuledGate {
 protected:
  void Say(const std::string& line) { ASSERT_NE(rig.Say("RATELIMIT." + line).front(), '-') << line; }
  // It has no room for another key with the tag {t}.
  void DefineFull(const std::string& name, const std::string& policy) {
    Say("DEFINE " + name + " " + policy + " MAXKEYS 1");
    Say("CHECK " + name + " {t}first");
  }
  void DeclareByOrg(const std::string& gate, const std::string& settings = "") {
    Declare("key = 'header:X-Org'\n" + gate, settings);
  }
  HttpReply As(const std::string& org, const std::string& address = "203.0.113.7") {
    return Visit("GET /", "X-Org: " + org + "\r\n", address);
  }
  int CountAllowed(const std::string& org, int requests) {
    int allowed = 0;
    for (int i = 0; i < requests; ++i) allowed += As(org).status == 200 ? 1 : 0;
    return allowed;
  }
  nlohmann::json Explain(const std::string& org) {
    const nlohmann::json question = {{"gate", "g"}, {"address", "203.0.113.7"}, {"headers", {{"X-Org", org}}}};
    return nlohmann::json::parse(rig.Ask(PostRequest("/v1/explain", question.dump())).body);
  }
};

TEST_F(OnError, AFloodOfOneLimiterLeavesTheOthersCountingAndRefusing) {
  DefineFull("minute", "100 1m");
  Say("DEFINE month 1000 month ALGO fixed_window");
  for (const std::string on_error : {"approximate", "allow"}) {
    const std::string customer = "{t}" + on_error;
    DeclareByOrg("limiters = ['minute', 'month']\non_error = '" + on_error + "'");
    Say("CHECK month " + customer + " COST 995");
    EXPECT_EQ(As(customer)["X-RateLimit-Error"], "OOM");
    EXPECT_EQ(CountAllowed(customer, 20), 4) << on_error;
    EXPECT_EQ(Used("month", customer), 1000) << on_error;
  }
}

TEST_F(OnError, AMissingOrUnsuitableLimiterIsLeftOutAlone) {
  Say("DEFINE slots 1 30s ALGO throttle");
  for (const std::string on_error : {"approximate", "allow"}) {
    DeclareByOrg("limiters = ['serach', 'login', 'slots']\non_error = '" + on_error + "'");
    const HttpReply first = As(on_error);
    EXPECT_EQ(first["X-RateLimit-Error"], "ERR");
    EXPECT_EQ(first["RateLimit-Policy"], R"("login";q=2;w=60)");
    EXPECT_EQ(CountAllowed(on_error, 5), 1);
  }
  EXPECT_THAT(Metrics(), HasSubstr("cause=\"no_limiter\"} 12\n"));
  EXPECT_THAT(Metrics(), HasSubstr("cause=\"unsuitable_limiter\"} 12\n"));
  EXPECT_THAT(rig.Ask(GetRequest("/v1/status")).body, HasSubstr("'serach' does not exist, so gate 'g' leaves it out"));
}

TEST_F(OnError, NewcomersAreLimitedOnceMemoryIsFull) {
  DeclareByOrg("limiters = 'login'");
  rig.FillMemory();
  const HttpReply first = As("ann");
  EXPECT_EQ(first["X-RateLimit-Error"], "OOM");
  EXPECT_EQ(first["RateLimit"], R"("login";r=1;t=60;a=1;w=60)");
  EXPECT_EQ(CountAllowed("ann", 5), 1);
  EXPECT_EQ(CountAllowed("bob", 5), 2);
  rig.Advance(20'000'000);
  const HttpReply denied = As("ann");
  EXPECT_EQ(denied["Retry-After"], "40");
  EXPECT_EQ(denied["X-RateLimit-Error"], "OOM");
  rig.Advance(40'000'000);
  EXPECT_EQ(CountAllowed("ann", 5), 2);
  EXPECT_EQ(Used("login", "ann"), 0);

  EXPECT_THAT(Metrics(), HasSubstr("hotkv_stand_in_decisions_total{outcome=\"allowed\"} 6\n"));
  EXPECT_THAT(Metrics(), HasSubstr("hotkv_stand_in_decisions_total{outcome=\"denied\"} 11\n"));
  EXPECT_THAT(rig.Ask(GetRequest("/v1/status")).body, HasSubstr(R"("kind":"stand_in")"));
  rig.Advance(60'000'000);
  EXPECT_THAT(rig.Ask(GetRequest("/v1/status")).body, testing::Not(HasSubstr(R"("kind":"stand_in")")));
  DeclareByOrg("limiters = 'login'\non_error = 'allow'");
  EXPECT_EQ(CountAllowed("ann", 5), 5);
}

TEST_F(OnError, AFullLimiterStillKnowsAKeysOwnLimitAndItsStandInBansNobody) {
  DefineFull("tiny", "2 1m PLAN pro 5 PLAN top 50 BAN 1h");
  Say("ASSIGN {t}pro pro tiny");
  Say("OVERRIDE tiny {t}special 7");
  DeclareByOrg("limiters = 'tiny'");
  EXPECT_EQ(CountAllowed("{t}free", 10), 2);
  EXPECT_EQ(CountAllowed("{t}pro", 10), 5);
  EXPECT_EQ(CountAllowed("{t}special", 10), 7);
  EXPECT_EQ(As("{t}free")["Retry-After"], "60");
}

TEST_F(OnError, WhatAStandInRefusesIsChargedNowhere) {
  DefineFull("tiny", "2 1m");
  DeclareByOrg("limiters = ['api', 'tiny']");
  EXPECT_EQ(CountAllowed("{t}ann", 10), 2);
  EXPECT_EQ(Used("api", "{t}ann"), 2);
}

TEST_F(OnError, ATrackedKeyStaysInAFullLimiterAndNothingIsChargedTwice) {
  DefineFull("tiny", "8 1m");
  Declare(R"(limiters = 'api'
    on_error = 'allow'
    rule = [{name = 'before', limiters = 'tiny', key = 'text:{t}new'}, {name = 'org', limiters = 'tiny', key = 'header:X-Org'},
            {name = 'after', limiters = 'tiny', key = 'text:{t}newer'}])");
  for (int i = 0; i < 7; ++i) {
    const std::string address = "192.0.2." + std::to_string(i);
    EXPECT_EQ(As("{t}first", address)["X-RateLimit-Error"], "OOM");
    EXPECT_EQ(Used("api", address), 1) << address;
  }
  EXPECT_EQ(As("{t}first").status, 429);
  EXPECT_THAT(Metrics(), testing::Not(HasSubstr("rule=\"org\",cause")));
}

TEST_F(OnError, AReloadOrADropDuringARequestChargesItOnce) {
  Say("DEFINE gone 5 1m");
  Declare("limiters = ['api', 'gone']");
  Caller caller(rig);
  const std::string request = Asking("GET /");
  const size_t taken = caller.protocol().Consume(request);
  Say("DROP gone");
  Declare("limiters = ['api', 'gone']\ncost = 10");
  EXPECT_EQ(caller.Ask(request.substr(taken)).status, 200);
  // The DROP has a connection of its own. If it arrives first, the request charges nothing, and is planned anew.
  EXPECT_THAT(Used("api"), testing::AnyOf(1, Rig::has_cluster() ? 10 : 1));
}

TEST_F(OnError, ExplainAsksTheStandInAndChargesItNothing) {
  DefineFull("tiny", "2 1m");
  DeclareByOrg("limiters = ['api', 'tiny', 'absent']");
  for (const bool allowed : {true, true, false}) {
    const nlohmann::json answer = Explain("{t}ann");
    EXPECT_EQ(answer.at("allowed"), allowed);
    EXPECT_EQ(answer.at("limits").at(0).at("approximate"), false);
    EXPECT_EQ(answer.at("limits").at(1).at("approximate"), true);
    EXPECT_EQ(answer.at("errors").at(0).at("limiter"), "absent");
    EXPECT_EQ(answer.at("errors").at(1).at("cause"), "full");
    EXPECT_EQ(As("{t}ann").status == 200, allowed);
  }
}

TEST_F(OnError, AStandInPaces) {
  DefineFull("drip", "1 1s ALGO leaky_bucket");
  DeclareByOrg("limiters = 'drip'\nmax_wait = '1s'");
  EXPECT_EQ(As("{t}ann").status, 200);
  Caller paced(rig);
  EXPECT_EQ(paced.Send(Asking("GET /", "X-Org: {t}ann\r\n")), "");
  EXPECT_EQ(As("{t}ann").status, 429);
  rig.Advance(1'000'000);
  EXPECT_EQ(paced.Ask("").status, 200);
}

TEST_F(OnError, WhileTheStoreLoadsDeclaredLimitersHaveStandInsWithTheirHighestPlan) {
  Say("DEFINE stored 1 1m");
  rig.RestartOnStalledDisk();
  rig.Configure(R"(server.loading_wait = 0
    limiter = [{name = 'day', limit = 2, window = 'day', algo = 'fixed_window', plans = {pro = 4, staff = 'unlimited'}},
               {name = 'trial', limit = 1, window = '1m', shadow = true}]
    gate = [{name = 'g', limiters = ['stored', 'day', 'trial'], key = 'header:X-Org'}])");
  const HttpReply first = As("ann");
  EXPECT_EQ(first["X-RateLimit-Error"], "LOADING");
  EXPECT_EQ(first["RateLimit-Policy"], R"("day";q=4;w=86400)");
  EXPECT_EQ(CountAllowed("ann", 10), 3);
  EXPECT_THAT(Metrics(), HasSubstr("cause=\"unavailable\"} 11\n"));
}

TEST_F(OnError, AFailingDiskWithDurabilityAlwaysHasStandInsWithTheKeysOwnLimit) {
  Say("DEFINE plans 2 1m PLAN pro 4");
  DeclareByOrg("limiters = 'plans'", "storage.durability = 'always'");
  Say("OVERRIDE plans special 3");
  rig.set_disk(Rig::Disk::kFails);
  Caller(rig).Send(Asking("GET /"));
  WaitUntil("the write fails", [&] {
    rig.RunLoop();
    return !rig.service().persistence.health().trouble().empty();
  });
  EXPECT_EQ(As("special")["X-RateLimit-Error"], "MISCONF");
  EXPECT_EQ(CountAllowed("special", 10), 2);
  EXPECT_EQ(Explain("special").at("allowed"), false);
}

TEST_F(OnError, AColdKeyThatCannotBeReadLeavesTheOthersCounting) {
  Say("DEFINE plans 2 1m PLAN pro 4");
  Say("CHECKALL 2 plans ann 1 plans bob 1");
  DeclareByOrg("limiters = ['plans', 'api']");
  rig.MakeKeysCold();
  rig.set_disk(Rig::Disk::kUnreadable);
  EXPECT_EQ(As("ann")["X-RateLimit-Error"], "MISCONF");
  EXPECT_EQ(CountAllowed("ann", 10), 3);
  EXPECT_EQ(Used("api", "ann"), 4);

  Say("CHECK api bob COST 20");
  EXPECT_EQ(CountAllowed("bob", 10), 0);
  Say("RESET api bob");
  EXPECT_EQ(CountAllowed("bob", 10), 4) << "the stand-in has kept what another limiter refused";
  DeclareByOrg("limiters = ['plans', 'api']\non_error = 'allow'");
  EXPECT_EQ(CountAllowed("ann", 20), 16);
}

TEST_F(OnError, AColdKeyThatMissesTheDeadlineGoesToTheStandIn) {
  DeclareByOrg("limiters = ['login', 'api']\ndeadline = '200ms'");
  Say("CHECK login ann");
  rig.MakeKeysCold();
  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  for (const int status : {200, 200, 429}) {
    Caller caller(rig);
    EXPECT_EQ(caller.Send(Asking("GET /", "X-Org: ann\r\n")), "");
    rig.Advance(200'000);
    rig.RunLoop();
    EXPECT_EQ(caller.Ask("").status, status);
  }
  EXPECT_EQ(Used("api", "ann"), 2);
}

}  // namespace
}  // namespace hotkv::test
