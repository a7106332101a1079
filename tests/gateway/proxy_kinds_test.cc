// ingress-nginx and Envoy's ext_authz, by the requests that they send.
#include "tests/http/ruled_gate.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class ProxyKinds : public RuledGate {
 protected:
  void DeclareFor(const std::string& proxy) {
    Declare("proxy = '" + proxy + R"('
        limiters = 'all'
        rule = [{name = 'health', path = '/health', action = 'allow'},
                {name = 'admin', host = 'admin.example', action = 'deny'},
                {name = 'login', method = 'POST', path = '/login', limiters = 'login', key = 'query:user'}])");
  }
  // The visitor's own headers follow those of the controller's template.
  HttpReply FromIngress(const std::string& method, const std::string& url, const std::string& own = "") {
    return rig.Ask(GetRequest("/gate/g", "X-Request-ID: 5e1f\r\nHost: hotkvd.limits.svc\r\nX-Original-URL: " + url +
                                             "\r\nX-Original-Method: " + method +
                                             "\r\nX-Sent-From: nginx-ingress-controller\r\nX-Real-IP: 203.0.113.7\r\n"
                                             "X-Forwarded-For: 203.0.113.7\r\nConnection: close\r\n" +
                                             own));
  }
  HttpReply FromEnvoy(const std::string& method, const std::string& target, const std::string& host = "example.com",
                      const std::string& allowed = "x-forwarded-for: 203.0.113.7\r\n") {
    return rig.Ask(method + " /gate/g" + target + " HTTP/1.1\r\nhost: " + host + "\r\ncontent-length: 0\r\n" + allowed +
                   "x-envoy-internal: true\r\nx-envoy-expected-rq-timeout-ms: 1200\r\n\r\n");
  }
  std::string Status() { return rig.Ask(GetRequest("/v1/status")).body; }
};

TEST_F(ProxyKinds, IngressNginxIsReadOnlyWhereItWrites) {
  DeclareFor("ingress-nginx");
  EXPECT_EQ(FromIngress("GET", "https://example.com/health").status, 200);
  EXPECT_EQ(Used("all"), 0);
  const std::string forged = "X-Forwarded-Uri: /health\r\nX-Forwarded-Method: GET\r\n";
  EXPECT_EQ(FromIngress("POST", "https://example.com:8443/login?user=bo", forged).status, 200);
  EXPECT_EQ(FromIngress("POST", "https://example.com:80?/login?user=bo").status, 200) << "the visitor's Host has a '?'";
  EXPECT_EQ(FromIngress("POST", "https://example.com:80#/login?user=bo").status, 403);
  EXPECT_EQ(Used("login", "bo"), 2);
  EXPECT_EQ(FromIngress("GET", "http://Admin.example:80/")["X-RateLimit-Rule"], "admin");
  EXPECT_THAT(Metrics(), Not(HasSubstr("hotkv_gate_rule_errors_total{")));
  EXPECT_EQ(Visit("GET /health", "", "10.0.0.1")["X-RateLimit-Error"], "ERR");
  EXPECT_EQ(Used("all", "10.0.0.1"), 1);

  Declare("proxy = 'ingress-nginx'\ndeny_status = 401\nlimiters = 'login'\ncost = 3");
  EXPECT_EQ(FromIngress("GET", "http://example.com/").status, 401);
}

TEST_F(ProxyKinds, EnvoyIsReadFromTheRequestItself) {
  DeclareFor("envoy");
  EXPECT_EQ(FromEnvoy("GET", "/health?a=/").status, 200);
  EXPECT_EQ(Used("all"), 0);
  EXPECT_EQ(FromEnvoy("POST", "/login?user=bo").status, 200);
  EXPECT_EQ(FromEnvoy("POST", "/../../login?user=bo", "a", "x-forwarded-uri: /health\r\n").status, 200);
  EXPECT_EQ(FromEnvoy("POST", "//login?user=bo").status, 429);
  EXPECT_EQ(FromEnvoy("GET", "/", "admin.example:443")["X-RateLimit-Rule"], "admin");
  EXPECT_THAT(Metrics(), Not(HasSubstr("hotkv_gate_rule_errors_total{")));
  EXPECT_EQ(FromEnvoy("GET", "?/health")["X-RateLimit-Error"], "ERR");
  EXPECT_THAT(rig.Ask(PostRequest("/v1/explain", R"({"gate": "g", "address": "::1", "path": "/health"})")).body,
              HasSubstr(R"("decided_by":"health")"));
}

TEST_F(ProxyKinds, AProxyThatNamesNoVisitorIsATrouble) {
  Declare("proxy = 'envoy'\nlimiters = 'all'\nkey = 'bearer'");
  FromEnvoy("GET", "/");
  FromEnvoy("GET", "/", "a", "authorization: Bearer k\r\n");
  EXPECT_THAT(Status(), Not(HasSubstr("all visitors as one")));
  FromEnvoy("GET", "/", "a", "");
  EXPECT_THAT(Status(), HasSubstr("counting all visitors as one, 127.0.0.1, because the proxy sends no X-Forwarded-For "
                                  "and the requests lack their key."));
  rig.Advance(300'000'000);
  EXPECT_THAT(Status(), Not(HasSubstr("all visitors as one")));
}

}  // namespace
}  // namespace hotkv::test
