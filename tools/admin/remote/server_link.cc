#include "tools/admin/remote/server_link.h"

#include <fmt/format.h>

#include <optional>

#include "limiter/numbers.h"

namespace hotkv::admin {
namespace {

absl::StatusOr<ServerLink::Answer> AskServer(redisContext* connection, const ServerAddress& address,
                                             const std::vector<std::string_view>& words) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
      static_cast<redisReply*>(
          redisCommandArgv(connection, static_cast<int>(words.size()), starts.data(), sizes.data())),
      freeReplyObject);
  if (reply == nullptr)
    return absl::AbortedError(fmt::format("no answer from {}: {}", address.Show(), connection->errstr));
  return ServerLink::Answer{reply->type == REDIS_REPLY_ERROR ? std::string(reply->str, reply->len) : "", address};
}

// From "MOVED slot host:port" or "ASK slot host:port". No host means that of the node that answered.
std::optional<ServerAddress> RedirectionIn(const ServerLink::Answer& answer) {
  const std::string_view error = answer.error;
  if (!error.starts_with("MOVED ") && !error.starts_with("ASK ")) return std::nullopt;
  const std::string_view place = error.substr(error.rfind(' ') + 1);
  const size_t colon = place.rfind(':');
  const std::optional<int64_t> port = ParseInteger(place.substr(colon + 1));
  if (colon == std::string_view::npos || !port) return std::nullopt;
  return ServerAddress{colon == 0 ? answer.from.host : std::string(place.substr(0, colon)), static_cast<int>(*port)};
}

}  // namespace

absl::StatusOr<ServerLink::Answer> ServerLink::Send(const std::vector<std::string_view>& words) {
  constexpr int kMostRedirections = 16;
  ServerAddress address = url_.address;
  bool asking = false;
  for (int redirections = 0;; ++redirections) {
    const absl::StatusOr<redisContext*> connection = ConnectTo(address);
    if (!connection.ok()) return connection.status();
    if (asking) {
      if (absl::StatusOr<Answer> asked = AskServer(*connection, address, {"ASKING"}); !asked.ok()) return asked;
    }
    absl::StatusOr<Answer> answer = AskServer(*connection, address, words);
    const std::optional<ServerAddress> next = answer.ok() ? RedirectionIn(*answer) : std::nullopt;
    if (!next || redirections == kMostRedirections) return answer;
    asking = answer->error.starts_with("ASK ");
    address = *next;
  }
}

absl::StatusOr<redisContext*> ServerLink::ConnectTo(const ServerAddress& address) {
  constexpr timeval kConnectPatience = {.tv_sec = 10};
  constexpr timeval kReplyPatience = {.tv_sec = 120};
  if (const auto found = connections_.find(address); found != connections_.end()) return found->second.get();
  Connection connection(redisConnectWithTimeout(address.host.c_str(), address.port, kConnectPatience), redisFree);
  if (connection == nullptr || connection->err != 0 || redisSetTimeout(connection.get(), kReplyPatience) != REDIS_OK) {
    return absl::AbortedError(
        fmt::format("cannot connect to {}: {}", address.Show(), connection ? connection->errstr : "out of memory"));
  }

  const std::string database = std::to_string(url_.database);
  std::vector<std::vector<std::string_view>> greetings;
  if (!url_.user.empty()) {
    greetings.push_back({"AUTH", url_.user, url_.password});
  } else if (!url_.password.empty()) {
    greetings.push_back({"AUTH", url_.password});
  }
  if (url_.database != 0) greetings.push_back({"SELECT", database});
  for (const std::vector<std::string_view>& words : greetings) {
    const absl::StatusOr<Answer> answer = AskServer(connection.get(), address, words);
    if (!answer.ok()) return answer.status();
    if (!answer->error.empty()) {
      return absl::AbortedError(fmt::format("{} refuses {}: {}", address.Show(), words.front(), answer->error));
    }
  }
  return connections_.emplace(address, std::move(connection)).first->second.get();
}

}  // namespace hotkv::admin
