// The commands that concern the daemon as a whole.
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "daemon/commands/checks.h"
#include "daemon/commands/loading/gate_keys.h"
#include "daemon/config/settings.h"
#include "daemon/rules/keys.h"
#include "daemon/service/access/permission.h"
#include "daemon/service/declared/config_changes.h"
#include "daemon/session/info.h"
#include "daemon/session/session.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

void RunServerInfo(Session& session, Arguments arguments) {
  session.reply().Text(InfoText(session.group(), session.scope(), arguments.subspan(1)));
}

void RunTime(Session& session, Arguments /*arguments*/) {
  session.reply().Array(2);
  session.reply().Bulk(std::to_string(session.now().wall_us / 1'000'000));
  session.reply().Bulk(std::to_string(session.now().wall_us % 1'000'000));
}

// Its row has the reply held until everything is synced.
void RunSave(Session& session, Arguments /*arguments*/) {
  if (session.service().persistence.loaded()) return session.reply().Ok();
  session.reply().Error("ERR this daemon has no store: the cluster's servers save the limiters");
}

// As in Redis, there is no reply: the connection closes when the daemon is done.
void RunShutdown(Session& session, Arguments arguments) {
  for (const std::string_view word : arguments.subspan(1)) {
    constexpr std::array kIgnored = {"SAVE", "NOSAVE", "NOW", "FORCE"};
    if (std::ranges::none_of(kIgnored, [&](const char* known) { return EqualsIgnoringCase(word, known); })) {
      return session.reply().Error(kSyntaxError);
    }
  }
  Log(Severity::kInfo, "client " + session.link().peer().address + " sent SHUTDOWN");
  session.service().Stop();
}

void RunRescue(Session& session, Arguments arguments) {
  if (arguments.size() > 2) return session.reply().Error(WrongArgumentCount("rescue"));
  const absl::StatusOr<std::string> done = session.service().rescue(arguments.size() == 2 ? arguments[1] : "");
  if (!done.ok()) return session.reply().Error("ERR " + std::string(done.status().message()));
  session.reply().Status(*done);
}

void RunConfigGet(Session& session, Arguments arguments) {
  if (arguments.size() > 2 + 32) return session.reply().Error("ERR too many patterns (max 32)");
  const Settings& settings = session.service().config.settings;
  // What Redis's tools ask for, under Redis's names.
  std::map<std::string, std::string> values = {{"save", ""},
                                               {"appendonly", "no"},
                                               {"databases", "1"},
                                               {"port", std::to_string(settings.port)},
                                               {"maxclients", std::to_string(settings.max_clients)},
                                               {"maxmemory", std::to_string(settings.max_memory)},
                                               {"maxmemory-policy", "noeviction"},
                                               {"timeout", std::to_string(settings.idle_timeout_seconds)}};
  if (session.scope().is_whole()) {
    for (const Setting& setting : AllSettings()) values[setting.FullName()] = setting.Show(settings);
  }
  std::erase_if(values, [&](const auto& value) {
    return std::ranges::none_of(arguments.subspan(2), [&](std::string_view pattern) {
      constexpr size_t kMaxPatternBytes = 128;
      return pattern.size() <= kMaxPatternBytes &&
             fnmatch(std::string(pattern).c_str(), value.first.c_str(), FNM_CASEFOLD) == 0;
    });
  });
  session.reply().Map(values.size());
  for (const auto& [name, value] : values) session.reply().Field(name, value);
}

// The daemon compares the passwords itself, so that nothing about its own leaves it.
void RunConfigDescribe(Session& session, Arguments arguments) {
  if (arguments.size() % 2 != 0) return session.reply().Error(kSyntaxError);
  ConfigTexts texts = DescribeConfig(session.service().config);
  for (size_t at = 2; at < arguments.size(); at += 2) {
    const std::string user(arguments[at]);
    std::string_view digest = arguments[at + 1];
    rules::KeyRoom room;
    if (digest.starts_with(kVariableMark)) {
      const char* password = std::getenv(std::string(digest.substr(kVariableMark.size())).c_str());
      if (password == nullptr || *password == '\0') {
        texts[kUnsetKind][user];
        continue;
      }
      digest = rules::DigestKey(password, room);
    }
    if (session.service().users.HasOtherPassword(user, digest)) texts[kPasswordKind][user];
  }
  size_t count = 0;
  for (const auto& [kind, by_name] : texts) count += by_name.size();
  session.reply().Array(count);
  for (const auto& [kind, by_name] : texts) {
    for (const auto& [name, text] : by_name) {
      session.reply().Array(3);
      session.reply().Bulk(kind);
      session.reply().Field(name, text);
    }
  }
}

void RunConfigKeys(Session& session, Arguments arguments) {
  const std::string name(arguments[2]);
  if (const std::string refusal = WhyOutOfScope(session.facts().user, session.scope(), name); !refusal.empty())
    return session.reply().Error(refusal);
  std::vector<DeclaredGate> gates;
  for (const DeclaredGate& gate : session.service().config.gates) {
    for (const DeclaredRule& rule : gate.rules) {
      if (std::ranges::count(rule.limiters, name) == 0) continue;
      gates.push_back({.name = gate.name, .rules = {{.limiters = {name}, .key = rule.key}}, .grouping = gate.grouping});
    }
  }
  session.reply().Bulk(Pack(gates));
}

void RunClusterSlots(Session& session, Arguments /*arguments*/) { session.reply().Array(0); }

constexpr std::array kSectionDocs = {Optional(Repeated({"section"}))};
constexpr std::array kDirectoryDocs = {Optional({"directory"})};
constexpr std::array kPatternDocs = {Repeated({"pattern"})};
constexpr std::array kPasswordDocs = {ArgumentDoc{"user"}, ArgumentDoc{"digest"}};
constexpr std::array kDescribeDocs = {Optional(Repeated(Block("password", kPasswordDocs)))};
constexpr std::array kLimiterDocs = {ArgumentDoc{"name"}};
constexpr CommandFlags kWhileLoading = {.loading = true};

constexpr CommandInfo ServerRow(std::string_view name, int arity, CommandFlags flags, Role role,
                                std::string_view summary, std::span<const ArgumentDoc> arguments = {}) {
  return {name, arity, flags, role, {}, "server", summary, arguments};
}

constexpr auto kServerCommands = std::to_array<ServerCommand>({
    {ServerRow("info", -1, {.loading = true, .reads_figures = true}, Role::kRead, "Describes the daemon and its store.",
               kSectionDocs),
     RunServerInfo},
    {ServerRow("time", 1, {.fast = true, .loading = true}, Role::kRead,
               "Returns Unix time, in seconds and microseconds."),
     RunTime},
    {ServerRow("save", 1, {.synced = true}, Role::kAdmin, "Replies once every change so far is on the disk."), RunSave},
    {ServerRow("shutdown", -1, {.loading = true, .no_multi = true}, Role::kAdmin,
               "Saves everything and ends the daemon."),
     RunShutdown},
    {Since("0.2.0",
           ServerRow("rescue", -1, {.no_multi = true}, Role::kAdmin,
                     "Writes a new store from memory and the cold keys that can be read, in place of a damaged one.",
                     kDirectoryDocs)),
     RunRescue},
    {ServerRow("config", -2, kWhileLoading, Role::kRead, "Reads settings.")},
    {ServerRow("config|get", -3, kWhileLoading, Role::kRead, "Returns the settings whose names match.", kPatternDocs),
     RunConfigGet},
    {Since("0.3.0", ServerRow("config|describe", -2, {}, Role::kAdmin,
                              "For hotkv-admin diff. Describes the config that is in force, without its secrets.",
                              kDescribeDocs)),
     RunConfigDescribe},
    {Since("0.3.0", ServerRow("config|keys", 3, {}, Role::kSupport,
                              "For hotkv-admin import. Describes how the gates write a limiter's keys.", kLimiterDocs)),
     RunConfigKeys},
    {ServerRow("cluster", -2, kWhileLoading, Role::kRead, "Tells cluster clients that this is a single node.")},
    {ServerRow("cluster|slots", 2, kWhileLoading, Role::kRead, "Returns an empty array."), RunClusterSlots},
});

}  // namespace

std::span<const ServerCommand> ServerCommands() { return kServerCommands; }

}  // namespace hotkv
