// Reading the YAML files of Envoy's rate limit service.
#include <gmock/gmock.h>

#include <filesystem>

#include "daemon/service/declared/config_warnings.h"
#include "tests/grpc/grpc_caller.h"

namespace hotkv::test {
namespace {

// The item starts on line 3.
std::string FileWith(const std::string& item) { return "domain: d\ndescriptors:\n  - " + item + "\n"; }
const std::string kTwoADay = "rate_limit: {unit: day, requests_per_unit: 2}";

class EnvoyFiles : public testing::Test {
 protected:
  std::vector<std::string> Warnings() { return FindConfigWarnings(rig.service().config, nullptr); }

  GrpcRig rig;
};

TEST_F(EnvoyFiles, AnErrorNamesFileLineAndKey) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "limits.yaml: the file is empty"},
      {"- a\n", ":1: top: must have lines of the form"},
      {"descriptors: []\n", ":1: domain: is missing"},
      {"apiVersion: v1\nkind: ConfigMap\n", ":1: apiVersion: this is a Kubernetes manifest"},
      {"domain: d\ndescriptors:\n  key: k\n", ":2: descriptors: must be a list"},
      {FileWith("key: k\n   value: [v"), ":4: not valid YAML"},
      {FileWith("key: k\n    ratelimit: {}"), ":4: ratelimit: unknown key; here there may be key, value, rate_limit"},
      {FileWith("value: v"), ":3: key: is missing"},
      {FileWith("{key: k, value: [a, b]}"), ":3: value: must be one value"},
      {FileWith("key: k\n  - key: k"), ":4: key: 'k' is given twice"},
      {FileWith("{key: k, shadow_mode: maybe}"), ":3: shadow_mode: must be true or false"},
      {FileWith("{key: k, share_threshold: true}"), ":3: share_threshold: needs a value with a '*'"},
      {FileWith("{key: k, rate_limit: {unit: days}}"), ":3: unit: must be second, minute,"},
      {FileWith("{key: k, rate_limit: {unit: day, unlimited: true}}"), ":3: unit: does not go with unlimited"},
      {FileWith("{key: k, rate_limit: {unit: day, requests_per_unit: -1}}"), ":3: requests_per_unit: must be"},
      {FileWith("{key: k, rate_limit: {unit: day, requests_per_unit: 4294967296}}"), ":3: requests_per_unit: must be"},
      {FileWith("{key: k, rate_limit: {unit: day, name: a, replaces: [{name: a}]}}"),
       ":3: name: must be the name of another"},
      {FileWith("{key: k, rate_limit: {limiter: a}}"), ":3: limiter: unknown key"},
      {FileWith("{key: k, limiter: a, " + kTwoADay + "}"), ":3: limiter: stands in place of rate_limit"},
      {FileWith("{key: k, limiter: []}"), ":3: limiter: must name 1 to 8 limiters"},
      {FileWith("{key: k, limiter: [a, a]}"), ":3: limiter: 'a' is given twice"},
      {FileWith("{key: k, limiter: [{name: a}]}"), ":3: limiter: must be one value, or a list"},
      {"domain: d\ndescriptors:\n\t- key: k\n", "the file has tabs or non-breaking spaces"},
      {"# Limits\rdomain: d\rlimits: 1\r", ":3: limits: unknown key"},
      {",\n", ":1: not valid YAML"},
      {FileWith("{key: k, limiter: a, shadow_mode: true}"), ":3: shadow_mode: does not go with limiter"},
      {FileWith("&self {key: k, descriptors: [*self]}"), ":3: descriptors: may nest 32 levels"},
      {FileWith("&self {key: k, <<: *self}"), "merges more than 64 tables"}};
  for (const auto& [yaml, error] : cases)
    EXPECT_THAT(std::string(rig.TryToConfigure(yaml).message()), testing::HasSubstr(error)) << yaml;
  EXPECT_THAT(std::string(rig.TryToConfigure(FileWith("{key: k, " + kTwoADay + "}"),
                                             "[[limiter]]\nname = 'envoy.d.k'\nlimit = 1\nwindow = '1s'")
                              .message()),
              testing::HasSubstr("'envoy.d.k', is another limiter's"));
  EXPECT_THAT(std::string(rig.TryToConfigure("", "config = 'absent'").message()),
              testing::HasSubstr("absent: No such file"));
}

TEST_F(EnvoyFiles, WhatIsPassedOverGetsAWarning) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"domain: d\n", ":1: descriptors: there are none"},
      {FileWith("key: k\n    rate_limit:\n    unit: day"), ":5: unit: has no effect at this level"},
      {FileWith("{key: k, rate_limit: {unit: day}}"), ":3: requests_per_unit: is missing, so this limit is 0"},
      {FileWith("{key: k, value: 10.0.0.0/33}"), ":3: value: is no valid network"},
      {FileWith("{key: k, metadata: {any: [thing]}}"), ":3: metadata: is not supported"},
      {FileWith("key: k\n    key: l"), ":4: key: is given twice"},
      {FileWith("key: k") + "---\ndomain: e\n", ":5: only the file's first document is read"},
      {FileWith("{key: k, limiter: envoy.d.m}\n  - {key: l, " + kTwoADay + "}"), "the nearest name is 'envoy.d.l'"}};
  for (const auto& [yaml, warning] : cases) {
    rig.Configure(yaml);
    EXPECT_THAT(Warnings(), testing::ElementsAre(testing::HasSubstr(warning))) << yaml;
  }
}

TEST_F(EnvoyFiles, FilesReadAsPeopleWriteThem) {
  rig.Configure(
      "\xEF\xBB\xBF---\r\n# Limits\r\n\r\ndomain: d\r\ndescriptors:\r\n"
      "  - key: code\r\n    value: 404\r\n    rate_limit: &usual {unit: Day, requests_per_unit: 1_000}\r\n"
      "  - {key: flag, value: true, shadow_mode: no, value_to_metric: yes, rate_limit: *usual}\r\n"
      "  - {key: any, value: , rate_limit: {<<: *usual, unit: hour}}\r\n---\r\n");
  EXPECT_THAT(Warnings(), testing::IsEmpty());
  EXPECT_EQ(rig.Ask({"code=404", "flag=true", "any=x"}),
            "ok; ok 999 of 1000/4 in 86390; ok 999 of 1000/4 in 86390; ok 999 of 1000/3 in 3590");
}

TEST_F(EnvoyFiles, AFolderMayBeAMountedConfigMap) {
  namespace fs = std::filesystem;
  fs::create_directories(rig.dir() / "all/..data");
  rig.Configure("", "config = 'all'");
  EXPECT_THAT(Warnings(), testing::ElementsAre(testing::HasSubstr("has no files yet, so nobody is limited")));
  EXPECT_EQ(rig.Ask({"a=1"}), "ok; ok 0");
  WriteFile(rig.dir() / "all/..data/a.yaml", FileWith("{key: a, " + kTwoADay + "}"));
  fs::create_symlink("..data/a.yaml", rig.dir() / "all/a.yaml");
  fs::create_directory(rig.dir() / "all/team");
  WriteFile(rig.dir() / "all/team/b.yml", FileWith("{key: b, " + kTwoADay + "}"));
  fs::create_directory(rig.dir() / "all/..data/linked");
  WriteFile(rig.dir() / "all/..data/linked/config", FileWith("{key: c, " + kTwoADay + "}"));
  fs::create_symlink("..data/linked", rig.dir() / "all/linked");
  WriteFile(rig.dir() / "all/c.yaml~", "");
  rig.Configure("", "config = 'all/'");
  EXPECT_THAT(Warnings(), testing::ElementsAre(testing::HasSubstr("c.yaml~': is not read")));
  EXPECT_EQ(rig.Say("RATELIMIT.LIST"), "[envoy.d.a envoy.d.b envoy.d.c]");
}

TEST_F(EnvoyFiles, ALongListIsOneLimiterAndAFewLines) {
  std::string yaml = "domain: d\ndescriptors:\n";
  for (int i = 0; i < 12'000; ++i)
    yaml += "- {key: ip, value: 10.0." + std::to_string(i / 256) + "." + std::to_string(i % 256) +
            ", rate_limit: {unit: day}}\n";
  rig.Configure(yaml);
  EXPECT_EQ(rig.Say("RATELIMIT.LIST"), "[envoy.d.ip:blocked:per_day]");
  EXPECT_THAT(rig.Say("RATELIMIT.STATS envoy.d.ip:blocked:per_day"), testing::HasSubstr(" limit 0 "));
  EXPECT_EQ(rig.Ask({"ip=10.0.46.223", "ip=10.0.46.224"}), "over; over 0 of 0/4 in 86390; ok 0");
  EXPECT_THAT(Warnings(), testing::SizeIs(5));
  EXPECT_THAT(rig.service().config.envoy.limit_texts,
              testing::ElementsAre(testing::Pair("d.ip_...", testing::StartsWith("12000 entries, sha256:"))));
}

TEST_F(EnvoyFiles, LimitsWithLongOrLikeNamesStayApart) {
  const std::string key(300, 'k');
  rig.Configure(FileWith("{key: a.b, " + kTwoADay + "}\n  - {key: a, descriptors: [{key: b, " + kTwoADay +
                         "}]}\n  - {key: " + key + "1, " + kTwoADay + "}\n  - {key: " + key + "2, " + kTwoADay + "}"));
  const std::string one_used = "; ok 1 of 2/4 in 86390";
  EXPECT_EQ(rig.Ask({"a.b=v", "a=v b=v", key + "1=v", key + "2=v"}), "ok" + one_used + one_used + one_used + one_used);
  EXPECT_EQ(rig.service().registry().limiters().size(), 4);
}

TEST_F(EnvoyFiles, APortAndItsFilesNeedEachOther) {
  WriteFile(rig.dir() / "d.yaml", FileWith("key: k"));
  for (const auto& [toml, error] : std::map<std::string, std::string>{
           {"envoy.port = 8081", "envoy.port: needs envoy.config"},
           {"envoy.config = 'd.yaml'", "envoy.config: needs envoy.port"},
           {"envoy = {config = 'd.yaml', port = 6379}", "envoy.port: is also server.port"},
           {"envoy = {config = 'd.yaml', tls_port = 8081}", "envoy.tls_port: needs tls.cert_file"}}) {
    EXPECT_THAT(std::string(rig.AdoptConfig(WriteFile(rig.dir() / "c.toml", toml)).message()),
                testing::HasSubstr(error));
  }
}

}  // namespace
}  // namespace hotkv::test
