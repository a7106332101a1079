// Keeps openapi.json in step with the routes.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "daemon/http/routes.h"
#include "tests/http/caller.h"

namespace hotkv::test {
namespace {

using Json = nlohmann::json;

class OpenApi : public testing::Test {
 protected:
  static constexpr const char* kConfig =
      "limiter = [{name = 'api', limit = 99, window = '1m', algo = 'token_bucket'},\n"
      "  {name = 'monthly', limit = 9, window = 'month', algo = 'fixed_window', plans = {pro = 99}}]\n"
      "gate = [{name = 'site', limiters = 'api'}]\n";

  void SetUp() override { rig.Configure(kConfig); }

  const Json& Resolved(const Json& node) const {
    return node.contains("$ref") ? document.at(Json::json_pointer(node["$ref"].get<std::string>().substr(1))) : node;
  }

  // Stricter than JSON Schema: an object whose fields are described may have no others, so none goes undescribed.
  bool Fits(const Json& value, const Json& reference) const {
    const Json& schema = Resolved(reference);
    if (value.is_null()) return schema.value("nullable", false);
    const auto fits = [&](const Json& choice) { return Fits(value, choice); };
    if (schema.contains("oneOf")) return std::ranges::count_if(schema["oneOf"], fits) == 1;
    if (schema.at("type") == "integer") return value.is_number_integer() && value >= schema.value("minimum", value);
    if (schema["type"] != value.type_name()) return false;
    if (value.is_array()) {
      return std::ranges::all_of(value, [&](const Json& item) { return Fits(item, schema.at("items")); });
    }
    return !schema.contains("properties") || FieldsFit(value, schema);
  }

  bool FieldsFit(const Json& object, const Json& schema) const {
    for (const auto& [name, field] : object.items()) {
      if (!schema["properties"].contains(name) || !Fits(field, schema["properties"][name])) return false;
    }
    return std::ranges::all_of(schema.at("required"), [&](const Json& name) { return object.contains(name); });
  }

  const Json& OperationOf(const http::Endpoint& endpoint) const {
    return document.at("paths").at(std::string(endpoint.path)).at(endpoint.method == "GET" ? "get" : "post");
  }
  static const Json& BodyOf(const Json& operation) {
    return operation.at("requestBody").at("content").at("application/json");
  }

  // With the body, or for a GET with the examples of its parameters. The answer has to be one that is described.
  int StatusOf(const http::Endpoint& endpoint, const Json& body, const std::string& headers = "") {
    const Json& operation = OperationOf(endpoint);
    std::string target = std::string(endpoint.path) + "?";
    for (const Json& parameter : operation.value("parameters", Json::array())) {
      const Json& example = parameter.at("example");
      target += parameter.value("name", "") + "=" + (example.is_string() ? example.get<std::string>() : example.dump());
      target += "&";
    }
    const HttpReply reply = rig.AskAndWait(endpoint.method == "GET" ? GetRequest(target, headers)
                                                                    : PostRequest(target, body.dump(), headers));
    const std::string type = reply["Content-Type"].substr(0, reply["Content-Type"].find(';'));
    const Json& content = Resolved(operation.at("responses").at(std::to_string(reply.status))).at("content").at(type);
    EXPECT_TRUE(Fits(type == "text/plain" ? Json(reply.body) : Json::parse(reply.body), content.at("schema")))
        << target << " " << reply.body;
    return reply.status;
  }

  std::vector<Json> ExamplesOf(const http::Endpoint& endpoint) const {
    if (endpoint.method == "GET") return {Json()};
    std::vector<Json> examples;
    for (const Json& example : BodyOf(OperationOf(endpoint)).at("examples")) examples.push_back(example.at("value"));
    return examples;
  }

  HttpRig rig;
  const Json document = Json::parse(rig.Ask(GetRequest("/v1/openapi.json")).body);
};

TEST_F(OpenApi, EveryRouteIsDescribedAndItsExamplesRun) {
  EXPECT_EQ(document.at("paths").size(), http::Endpoints().size());
  for (const http::Endpoint& endpoint : http::Endpoints()) {
    SCOPED_TRACE(endpoint.path);
    for (const Json& example : ExamplesOf(endpoint)) EXPECT_EQ(StatusOf(endpoint, example), 200) << example;
  }
}

TEST_F(OpenApi, TheRouteAndItsSchemaAgreeOnWhichFieldsAreNeeded) {
  for (const http::Endpoint& endpoint : http::Endpoints()) {
    if (endpoint.method == "GET") continue;
    const Json& schema = BodyOf(OperationOf(endpoint)).at("schema");
    for (const Json& example : ExamplesOf(endpoint)) {
      EXPECT_TRUE(Fits(example, schema)) << example;
      for (const auto& [name, value] : example.items()) {
        Json body = example;
        body[name] = true;
        EXPECT_FALSE(Fits(body, schema)) << body;
        EXPECT_EQ(StatusOf(endpoint, body), 400) << body;
        body.erase(name);
        EXPECT_EQ(StatusOf(endpoint, body) != 400, Fits(body, schema)) << body;
      }
    }
  }
}

TEST_F(OpenApi, EachRouteNeedsTheRoleThatItNames) {
  rig.Configure(std::string(kConfig) +
                "http.trusted_proxies = '192.0.2.1'\n"
                "user = [{name = 'read', password = 'p', role = 'read'}, {name = 'app', password = 'p', role = 'app'},"
                "  {name = 'support', password = 'p', role = 'support'}]");
  for (const http::Endpoint& endpoint : http::Endpoints()) {
    SCOPED_TRACE(endpoint.path);
    const std::string role = OperationOf(endpoint).value("x-role", "");
    const Json example = ExamplesOf(endpoint).front();
    EXPECT_EQ(StatusOf(endpoint, example), role.empty() ? 200 : 401);
    const bool changes = role == "app" || role == "support";
    EXPECT_EQ(StatusOf(endpoint, example, BasicHeader("read:p")), changes ? 403 : 200);
    EXPECT_EQ(StatusOf(endpoint, example, BasicHeader("app:p")), role == "support" ? 403 : 200);
    EXPECT_EQ(StatusOf(endpoint, example, BasicHeader("support:p")), 200);
    if (!changes) continue;
    EXPECT_EQ(StatusOf(endpoint, example, BasicHeader("support:p") + "Origin: http://example.test\r\n"), 403);
  }
}

}  // namespace
}  // namespace hotkv::test
