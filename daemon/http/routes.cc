#include "daemon/http/routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "daemon/http/access.h"
#include "daemon/http/handlers.h"
#include "daemon/http/page_files.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

void ServeLiveness(Exchange& exchange) { exchange.Reply(kPlainText, "ok\n"); }

// The cause names paths, and anyone may ask, so it is left to the log and the status page.
void ServeHealth(Exchange& exchange) {
  const std::vector<Trouble> outages = FindOutages(exchange.site.service());
  if (outages.empty()) return exchange.Reply(kPlainText, "ok\n");
  std::string_view error = "ERR checks are failing";
  if (outages.front().kind == Trouble::Kind::kStore) error = "MISCONF the store cannot be written";
  if (outages.front().kind == Trouble::Kind::kCluster) error = "CLUSTERDOWN the cluster is in trouble";
  if (outages.front().kind == Trouble::Kind::kTokenKeys) error = "ERR a gate has no keys to verify tokens with";
  exchange.response.Start(503);
  exchange.response.EndWith(kPlainText, fmt::format("{}; the log says why\n", error));
}

void ServeReadiness(Exchange& exchange) {
  const Obstacle obstacle = FindRefusal(exchange.site.service(), Need::kCharge);
  if (obstacle == Obstacle::kNone) return exchange.Reply(kPlainText, "ok\n");
  exchange.response.Start(503);
  exchange.response.EndWith(kPlainText, std::string(ErrorFor(obstacle)) + "\n");
}

const PageFile* FindPageFile(std::string_view path) {
  if (!path.starts_with('/')) return nullptr;
  const std::string_view name = path == "/" ? "index.html" : path.substr(1);
  const auto found = std::ranges::find(PageFiles(), name, &PageFile::name);
  return found != PageFiles().end() ? &*found : nullptr;
}

std::string_view ContentTypeOf(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

void ServePageFile(Exchange& exchange) {
  const PageFile& file = *FindPageFile(exchange.request.path());
  exchange.response.Start(200);
  exchange.response.Header("Content-Security-Policy",
                           "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                           "require-trusted-types-for 'script'");
  exchange.response.EndWith(ContentTypeOf(file.name), file.content);
}

void ServeOpenApi(Exchange& exchange) { exchange.Reply(kJson, OpenApiFiles().front().content); }

constexpr auto kEndpoints = std::to_array<Endpoint>({
    {"/v1/check", "POST", Role::kApp, ServeCheck, RequireNoBrowser},
    {"/v1/hold", "POST", Role::kApp, ServeHold, RequireNoBrowser},
    {"/v1/settle", "POST", Role::kApp, ServeSettle, RequireNoBrowser},
    {"/v1/adjust", "POST", Role::kApp, ServeAdjust, RequireNoBrowser},
    {"/v1/reset", "POST", Role::kApp, ServeReset, RequireNoBrowser},
    {"/v1/assign", "POST", Role::kSupport, ServeAssign, RequireNoBrowser},
    {"/v1/anchor", "POST", Role::kSupport, ServeAnchor, RequireNoBrowser},
    {"/v1/grant", "POST", Role::kSupport, ServeGrant, RequireNoBrowser},
    {"/v1/finish", "POST", Role::kApp, ServeFinish, RequireNoBrowser, /*serves_proxies=*/true},
    {"/v1/explain", "POST", Role::kRead, ServeExplain, RequireLocalName},
    {"/v1/openapi.json", "GET", Role::kRead, ServeOpenApi},
    {"/v1/status", "GET", Role::kRead, ServeStatus, RequireLocalName},
    {"/v1/key", "GET", Role::kRead, ServeKey, RequireLocalName},
    {"/v1/lookup", "GET", Role::kRead, ServeLookUp, RequireLocalName},
    {"/v1/similar", "GET", Role::kRead, ServeSimilarKeys, RequireLocalName},
    {"/v1/keys", "GET", Role::kRead, ServeKeyList, RequireLocalName},
    {"/v1/events", "GET", Role::kRead, ServeEvents, RequireLocalName},
    {"/v1/refusals", "GET", Role::kRead, ServeRefusals, RequireLocalName},
    {"/metrics", "GET", Role::kRead, ServeMetrics},
    {"/livez", "GET", std::nullopt, ServeLiveness},
    {"/healthz", "GET", std::nullopt, ServeHealth},
    {"/readyz", "GET", std::nullopt, ServeReadiness},
});
constexpr Endpoint kPageEndpoint = {"", "GET", Role::kRead, ServePageFile};

const Endpoint* FindEndpoint(std::string_view path) {
  const auto* found = std::ranges::find(kEndpoints, path, &Endpoint::path);
  if (found != kEndpoints.end()) return found;
  return FindPageFile(path) != nullptr ? &kPageEndpoint : nullptr;
}

}  // namespace

std::span<const Endpoint> Endpoints() { return kEndpoints; }

void Route(Exchange& exchange) {
  constexpr std::string_view kGatePrefix = "/gate/";
  const std::string_view path = exchange.request.path();
  if (path.starts_with(kGatePrefix)) return ServeGate(exchange, path.substr(kGatePrefix.size()));

  const Endpoint* endpoint = FindEndpoint(path);
  if (endpoint == nullptr) {
    return exchange.Refuse(
        404, "ERR unknown path " + Quoted(path) + ": use /, /gate/NAME, or a path that /v1/openapi.json lists");
  }
  const std::string_view method = exchange.request.method();
  if ((method == "HEAD" ? "GET" : method) != endpoint->method) {
    return exchange.Refuse(405, fmt::format("ERR {} takes {}, not {}", path, endpoint->method, Quoted(method)),
                           {{"Allow", endpoint->method == "GET" ? "GET, HEAD" : endpoint->method}});
  }
  if (endpoint->guard != nullptr && !endpoint->guard(exchange)) return;
  const bool is_proxy = endpoint->serves_proxies && exchange.site.proxies().Contain(exchange.peer_address);
  if (!endpoint->role || is_proxy || RequireRole(exchange, *endpoint->role)) endpoint->serve(exchange);
}

}  // namespace hotkv::http
