// Tickets, and the reports of how requests ended.
#include "tests/http/ruled_gate.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int64_t kTicketSecondUs = 1'000'000;

class Tickets : public RuledGate {
 protected:
  std::string Take(const std::string& line = "GET /", const std::string& address = "203.0.113.7") {
    const HttpReply reply = Visit(line, "", address);
    EXPECT_EQ(reply.status, 200);
    EXPECT_EQ(reply["X-RateLimit-Error"], "absent");
    return reply["X-RateLimit-Ticket"];
  }
  static std::string Finishing(const std::string& ticket, const std::string& rest, const std::string& headers = "") {
    return PostRequest("/v1/finish", R"({"ticket": ")" + ticket + R"(", "status": )" + rest + "}", headers);
  }
  // True if it has counted.
  bool Finish(const std::string& ticket, int status, const std::string& cost = "null") {
    const HttpReply reply = rig.Ask(Finishing(ticket, std::to_string(status) + R"(, "cost": )" + cost));
    EXPECT_EQ(reply.status, 200) << reply.body;
    return reply.body == "{\"counted\":true}\n";
  }
  void LogLine(const std::string& words, const std::string& sender = "127.0.0.1") {
    rig.site().reports().TakeLogLine(sender, "<190>Jan  2 15:04:05 web nginx: " + words);
    // It lets the cluster or the disk answer.
    rig.Ask(GetRequest("/livez"));
    rig.site().Upkeep();
  }
  std::string Status() { return rig.Ask(GetRequest("/v1/status")).body; }
};

TEST_F(Tickets, OnlyFailedLoginsCount) {
  Declare("limiters = 'all'\nrule = [{name = 'login', path = '/login', limiters = 'login', refund = [303]}]");
  EXPECT_EQ(Take(), "absent");
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(Finish(Take("POST /login"), 303));
  const std::string failed = Take("POST /login");
  EXPECT_TRUE(Finish(failed, 401, "0"));
  EXPECT_FALSE(Finish(failed, 303)) << "the first report counts, even if it changes nothing";
  Take("POST /login");
  const HttpReply denied = Visit("POST /login");
  EXPECT_EQ(denied.status, 429);
  EXPECT_EQ(denied["X-RateLimit-Ticket"], "absent");
  EXPECT_EQ(Used("all"), 6);
  EXPECT_THAT(Metrics(), HasSubstr("hotkv_gate_tickets_total{gate=\"g\"} 5\n"));
  EXPECT_THAT(Metrics(), HasSubstr("hotkv_gate_reports_total{gate=\"g\",outcome=\"counted\"} 4\n"));
  EXPECT_THAT(Metrics(), HasSubstr("hotkv_gate_reports_total{gate=\"g\",outcome=\"ignored\"} 1\n"));
}

TEST_F(Tickets, AReportedCostReplacesTheEstimateUnlessItIsRefunded) {
  Declare("limiters = 'api'\ncost = 8\nreported_cost = true\nrefund = '5xx'");
  const std::string first = Take();
  const std::string second = Take();
  EXPECT_EQ(Visit("GET /").status, 429) << "parallel requests cannot overdraw";
  Finish(first, 200, "3");
  Finish(second, 502, "3");
  EXPECT_EQ(Used("api"), 3);
  Finish(Take(), 499);
  EXPECT_EQ(Used("api"), 11);
  Finish(Take(), 200, "30");
  EXPECT_EQ(Used("api"), 41);

  Declare("limiters = 'all'\ncost = 0\nreported_cost = true");
  Finish(Take(), 500, "7");
  EXPECT_EQ(Used("all"), 7);
}

TEST_F(Tickets, ARefundErasesNoLaterCharge) {
  Declare("limiters = 'all'\nrefund = '5xx'");
  const std::string gone = Take();
  rig.Advance(30 * kTicketSecondUs);
  const std::string older = Take();
  rig.Advance(31 * kTicketSecondUs);
  Take();
  Finish(gone, 500);
  EXPECT_EQ(Used("all"), 2);
  Finish(older, 500);
  rig.Advance(45 * kTicketSecondUs);
  EXPECT_EQ(Used("all"), 1);
}

TEST_F(Tickets, ASharedChargeIsRefundedOnlyIfBothRulesSaySo) {
  Declare(R"(limiters = ['all', 'api']
      refund = ['5xx', '404']
      rule = [{name = 'a', path = '/a', limiters = 'api', refund = ['503', '4xx']},
              {name = 'b', path = '/b', limiters = 'api', refund = []},
              {name = 'c', path = '/c', limiters = 'api'}])");
  for (const int status : {503, 404}) Finish(Take("GET /a"), status);
  Finish(Take("GET /c"), 500);
  EXPECT_EQ(Used("api"), 0);
  for (const int status : {500, 400}) Finish(Take("GET /a"), status);
  Finish(Take("GET /b"), 503);
  EXPECT_EQ(Used("api"), 3);
  EXPECT_EQ(Used("all"), 1);
}

TEST_F(Tickets, OneThatIsMadeUpOrTooOldChangesNothing) {
  rig.Say("RATELIMIT.DEFINE day 10 1d");
  Declare("limiters = 'day'\nrefund = '5xx'\nticket_time = '2m'");
  const std::string ticket = Take();
  const std::string late = Take();
  for (size_t at = 0; at < ticket.size(); ++at) {
    std::string changed = ticket;
    changed[at] = changed[at] == 'A' ? 'B' : 'A';
    EXPECT_FALSE(Finish(changed, 500) || Finish(ticket.substr(0, at), 500)) << at;
  }
  std::string room;
  rules::GateTicket guessed = rules::GateTicket::Read(ticket, room).value();
  guessed.id = rules::GateTicket::NewId();
  std::string text;
  guessed.Write(text);
  EXPECT_FALSE(Finish(text, 500));
  EXPECT_EQ(Used("day"), 2);
  rig.Advance(119 * kTicketSecondUs);
  EXPECT_TRUE(Finish(ticket, 500));
  rig.Advance(kTicketSecondUs);
  EXPECT_FALSE(Finish(late, 500));
  EXPECT_EQ(Used("day"), 1);
}

TEST_F(Tickets, ItCountsOnceThroughARestartAndANewConfig) {
  Declare("limiters = 'all'\nrefund = '5xx'");
  const std::string used = Take();
  const std::string open = Take();
  Take();
  EXPECT_TRUE(Finish(used, 500));
  rig.Save();
  rig.Kill();
  rig.Start();
  Declare("limiters = 'api'");
  EXPECT_FALSE(Finish(used, 500));
  EXPECT_TRUE(Finish(open, 500));
  EXPECT_EQ(Used("all"), 1);
}

TEST_F(Tickets, ARequestHoldsOnePlaceUntilItsReportOrTheWindowsEnd) {
  rig.Say("RATELIMIT.DEFINE streams 2 30s ALGO concurrency");
  Declare("limiters = ['api', 'streams']\ncost = 3");
  const std::string first = Take();
  Take();
  const HttpReply denied = Visit("GET /");
  EXPECT_EQ(denied.status, 429);
  EXPECT_EQ(denied["Retry-After"], "1");
  EXPECT_THAT(rig.Ask(PostRequest("/v1/explain", R"({"gate": "g", "address": "203.0.113.7"})")).body,
              testing::StartsWith(R"({"allowed":false)"));
  EXPECT_TRUE(Finish(first, 500, "9"));
  EXPECT_FALSE(Finish(first, 500));
  EXPECT_EQ(Used("streams"), 1);
  EXPECT_EQ(Used("api"), 6);
  rig.Advance(30 * kTicketSecondUs);
  EXPECT_EQ(Used("streams"), 0);
}

TEST_F(Tickets, ARefusalInAnotherPartitionLeavesNoPlaceHeld) {
  rig.Say("RATELIMIT.DEFINE streams 1 30s ALGO concurrency");
  Declare("limiters = 'streams'\nrule = [{name = 'r', limiters = 'login', key = 'text:all', cost = 3}]");
  for (const std::string address : {"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"}) {
    EXPECT_EQ(Visit("GET /", "", address).status, 429);
    EXPECT_EQ(Used("streams", address), 0);
  }
}

TEST_F(Tickets, AStandInHoldsPlacesUntilTheirReportsOrTheWindowsEnd) {
  rig.Say("RATELIMIT.DEFINE streams 2 30s ALGO concurrency MAXKEYS 1");
  Declare("limiters = ['api', 'streams']\nkey = 'header:X-Org'\nrefund = '5xx'");
  Visit("GET /", "X-Org: {t}first\r\n");
  const auto ask = [this] { return Visit("GET /", "X-Org: {t}second\r\n"); };
  const HttpReply first = ask();
  EXPECT_EQ(first["X-RateLimit-Error"], "OOM");
  const std::string second = ask()["X-RateLimit-Ticket"];
  EXPECT_EQ(ask().status, 429);
  EXPECT_TRUE(Finish(first["X-RateLimit-Ticket"], 500));
  EXPECT_FALSE(Finish(first["X-RateLimit-Ticket"], 500));
  EXPECT_EQ(Used("api", "{t}second"), 1);
  LogLine(second + " 200 -");
  for (const int status : {200, 200, 429}) EXPECT_EQ(ask().status, status);

  rig.Advance(30 * kTicketSecondUs);
  Visit("GET /", "X-Org: {t}first\r\n");
  rig.Say("RATELIMIT.OVERRIDE api {t}second 0");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(ask().status, 429);
  rig.Say("RATELIMIT.OVERRIDE api {t}second DEFAULT");
  for (const int status : {200, 200, 429}) EXPECT_EQ(ask().status, status) << "a refusal has kept a place";
}

TEST_F(Tickets, AStandInsPlaceIsFreedWhileTheDiskIsStillAway) {
  rig.RestartOnStalledDisk();
  rig.Configure(R"(server.loading_wait = 0
    limiter = [{name = 'streams', limit = 1, window = '1h', algo = 'concurrency'}]
    gate = [{name = 'g', limiters = 'streams'}])");
  const std::string first = Visit("GET /")["X-RateLimit-Ticket"];
  EXPECT_EQ(Visit("GET /").status, 429);
  EXPECT_TRUE(Finish(first, 200));
  const std::string second = Visit("GET /")["X-RateLimit-Ticket"];
  EXPECT_EQ(Visit("GET /").status, 429);
  LogLine(second + " 200 -");
  EXPECT_EQ(Visit("GET /").status, 200);
}

TEST_F(Tickets, AVisitorWhoIsDeniedForASlowDiskKeepsNoPlaceAndNoEstimate) {
  rig.Say("RATELIMIT.DEFINE streams 5 1h ALGO concurrency");
  for (const auto& [on_error, status, left] : {std::tuple("deny", 429, 0), std::tuple("allow", 200, 2)}) {
    Declare(std::string("limiters = ['api', 'streams']\nreported_cost = true\non_error = '") + on_error + "'",
            "storage.durability = 'always'");
    rig.Save();
    rig.set_disk(Rig::Disk::kStalls);
    Caller caller(rig);
    EXPECT_EQ(caller.Send(Asking("GET /") + Asking("GET /")), "");
    rig.Advance(kTicketSecondUs);
    const std::vector<HttpReply> replies = ParseReplies(caller.Send(""));
    ASSERT_EQ(replies.size(), 2);
    EXPECT_EQ(replies[1].status, status);
    rig.set_disk(Rig::Disk::kWorks);
    rig.Save();
    EXPECT_EQ(Used("streams"), left);
    EXPECT_EQ(Used("api"), left);
  }
  rig.EndMinute();
  EXPECT_THAT(rig.Say("RATELIMIT.EVENTS 0"), HasSubstr("limiter api key 203.0.113.7 cause error requests 2 "));
}

TEST_F(Tickets, ALogLineReportsByItsLastThreeWords) {
  Declare("limiters = 'api'\ncost = 2\nreported_cost = true\nrefund = '5xx'");
  LogLine("\"GET / HTTP/1.1\" " + Take() + " 200 5\n");
  LogLine(Take() + " 503 -");
  LogLine(Take() + " -1 -");
  LogLine("- 200 -");
  EXPECT_EQ(Used("api"), 7);
  const std::string ticket = Take();
  for (const std::string rest : {" 500", " 500 -3", " 5000 -", " 500 1.5", " ok -"}) LogLine(ticket + rest);
  LogLine(ticket + " 500 -", "203.0.113.7");
  EXPECT_EQ(Used("api"), 9);
  EXPECT_THAT(Metrics(), HasSubstr("hotkv_gate_reports_total{gate=\"\",outcome=\"unreadable\"} 6\n"));
}

TEST_F(Tickets, TheRouteServesProxiesAndTheAppRole) {
  Declare("limiters = 'all'\nrefund = '5xx'",
          "user = [{name = 'app', password = 'p', role = 'app'}, {name = 'read', password = 'p', role = 'read'}]");
  const std::string ticket = Take();
  EXPECT_EQ(rig.Ask(Finishing(ticket, "500"), "10.0.0.1").status, 401);
  EXPECT_EQ(rig.Ask(Finishing(ticket, "500", BasicHeader("read:p")), "10.0.0.1").status, 403);
  EXPECT_EQ(rig.Ask(Finishing(ticket, "500", "Origin: http://a.example\r\n")).status, 403);
  EXPECT_THAT(rig.Ask(Finishing(ticket, "500", BasicHeader("app:p")), "10.0.0.1").body, HasSubstr("true"));
  EXPECT_TRUE(Finish(Take(), 500));
}

TEST_F(Tickets, TicketsWithoutReportsAreATrouble) {
  Declare("limiters = 'api'\nrefund = '5xx'");
  const std::string ticket = Take();
  rig.Advance(120 * kTicketSecondUs);
  EXPECT_THAT(Status(), Not(HasSubstr("no report"))) << "one request may take long";
  for (int i = 0; i < 10; ++i) Take();
  EXPECT_THAT(Status(), HasSubstr("Gate 'g' has given 11 tickets, and no report has come"));
  Finish(ticket, 200);
  EXPECT_THAT(Status(), Not(HasSubstr("no report")));
}

TEST_F(Tickets, ARefundNamesStatuses) {
  for (const std::string bad : {"'5'", "'6xx'", "'50x'", "99", "'500-599'", "'error'"}) {
    EXPECT_THAT(rig.TryToConfigure("[[gate]]\nname = 'g'\nlimiters = 'a'\nrefund = [" + bad + "]").ToString(),
                HasSubstr("gate.refund: must be a status"));
  }
}

}  // namespace
}  // namespace hotkv::test
