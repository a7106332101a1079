#include "tools/admin/remote/server_link.h"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "daemon/commands/front_messages.h"
#include "daemon/control/requests.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "storage/data_dir.h"
#include "tools/admin/store/directory.h"

namespace hotkv::admin {
namespace {

constexpr uint64_t kReplyPatienceMs = 120'000;
// Long enough for a failover.
constexpr uint64_t kTroublePatienceMs = 20'000;

}  // namespace

absl::StatusOr<std::unique_ptr<ServerLink>> ServerLink::Open(const CommonOptions& options) {
  const ServerOptions& server = options.server;
  if (server.url.empty()) return OpenDirectory(options.data_dir);
  ASSIGN_OR_RETURN(std::unique_ptr<ServerLink> link, Open(server, /*needs_module=*/false));
  const std::string question =
      EncodeCommand({"COMMAND", "INFO", "ratelimit.check", kSurveyCommand, "ratelimit.export"});
  ASSIGN_OR_RETURN(const ReplyValue known, link->Send(/*slot=*/0, question, /*repeatable=*/true));
  if (known[0].items.empty() || !known[1].items.empty()) return Open(server, /*needs_module=*/true);
  if (known[2].items.empty()) {
    return absl::AbortedError(link->ServerOf(0) + " is too old for --url: upgrade it, or use --data-dir on its host");
  }
  if (!server.prefix.empty() || server.partitions > 1) {
    return absl::InvalidArgumentError(link->ServerOf(0) + " is a hotkvd, which needs no --prefix or --partitions");
  }
  link->is_daemon_ = true;
  return link;
}

absl::StatusOr<std::unique_ptr<ServerLink>> ServerLink::OpenDirectory(const std::string& data_dir) {
  RETURN_IF_ERROR(FindStore(data_dir).status());
  absl::Status lock = DataDir::LockShared(data_dir).status();
  if (lock.ok()) return absl::FailedPreconditionError("no hotkvd runs in " + data_dir);
  if (!absl::IsUnavailable(lock)) return lock;
  ASSIGN_OR_RETURN(DaemonLink daemon, DaemonLink::Connect(data_dir));
  RETURN_IF_ERROR(daemon.Ask(control::kSessionRequest).status());
  return std::make_unique<ServerLink>(std::move(daemon));
}

absl::StatusOr<std::unique_ptr<ServerLink>> ServerLink::Open(const ServerOptions& options, bool needs_module) {
  const char* password = std::getenv("REDISCLI_AUTH");
  const bool takes_variable =
      password != nullptr && (!options.sentinel.empty() || !ParseServerUrl(options.url)->has_sure_password());
  ASSIGN_OR_RETURN(cluster::Access access, cluster::Access::Of({{options.url},
                                                                options.sentinel,
                                                                takes_variable ? password : "",
                                                                options.ca_file,
                                                                options.cert_file,
                                                                options.key_file}));
  access.timeout_ms = kReplyPatienceMs;
  access.needs_module = needs_module;
  std::signal(SIGPIPE, SIG_IGN);
  auto link = std::make_unique<ServerLink>(options, std::move(access));
  const auto is_found = [&link] { return !link->client_->topology().primaries().empty(); };
  RETURN_IF_ERROR(link->RunUntil(is_found, 0));
  return link;
}

ServerLink::ServerLink(const ServerOptions& options, cluster::Access access)
    : client_(std::in_place, loop_, std::move(access)), partitions_(options.prefix, options.partitions) {}

ServerLink::ServerLink(DaemonLink daemon) : local_(std::move(daemon)), is_daemon_(true), partitions_("", 1) {}

absl::StatusOr<ReplyValue> ServerLink::Send(uint16_t slot, std::string text, bool repeatable,
                                            cluster::Request::Pace pace) {
  if (local_) return local_->Send(text);
  const auto request = std::make_shared<cluster::Request>(
      cluster::Request{.text = std::move(text), .slot = slot, .pace = pace, .repeatable = repeatable});
  // A daemon's trouble with its cluster shows only as an error, after which the command is sent again.
  if (is_daemon_ && pace == cluster::Request::Pace::kQuick) request->patience_ms = kTroublePatienceMs;
  // The loop's clock has stood still while the tool did other work.
  loop_.UpdateClock();
  client_->Send(request);
  return Await(request);
}

absl::StatusOr<std::set<std::string>> ServerLink::ListLimitersOfDaemon() {
  ASSIGN_OR_RETURN(ReplyValue reply, Send(/*slot=*/0, EncodeCommand({"RATELIMIT.LIST"}), /*repeatable=*/true));
  if (reply.is_error()) return absl::AbortedError("cannot list the limiters: " + reply.text);
  std::set<std::string> names;
  for (ReplyValue& name : reply.items) names.insert(std::move(name.text));
  return names;
}

absl::StatusOr<std::set<std::string>> ServerLink::ListLimiters() {
  if (is_daemon_) return ListLimitersOfDaemon();
  std::vector<cluster::RequestPtr> surveys;
  loop_.UpdateClock();
  for (cluster::Node* primary : client_->topology().primaries()) {
    surveys.push_back(std::make_shared<cluster::Request>(cluster::Request{.text = EncodeCommand({kSurveyCommand})}));
    client_->SendTo(*primary, surveys.back());
  }
  std::set<std::string> names;
  for (const cluster::RequestPtr& survey : surveys) {
    ASSIGN_OR_RETURN(const ReplyValue reply, Await(survey));
    const auto rows = reply.is_error() ? std::nullopt : Unpack<std::vector<LimiterRow>>(reply.text);
    if (!rows) return absl::AbortedError("cannot list the limiters: " + Quoted(reply.text));
    for (const LimiterRow& row : *rows) {
      const std::optional<Partitions::Place> place = partitions_.Locate(row.name);
      if (!place) foreign_limiter_ = row.name;
      if (place) names.emplace(place->name);
      if (!place || place->count == partitions_.count()) continue;
      return absl::AbortedError(fmt::format("limiter {} was made with --partitions {}, and not {}", Quoted(place->name),
                                            place->count, partitions_.count()));
    }
  }
  return names;
}

std::string ServerLink::ServerOf(uint16_t slot) const {
  if (local_) return "hotkvd";
  const cluster::Node* owner = client_->topology().OwnerOf(slot);
  return owner != nullptr ? owner->address.Show() : "the cluster";
}

absl::StatusOr<ReplyValue> ServerLink::Await(const cluster::RequestPtr& request) {
  RETURN_IF_ERROR(RunUntil([&request] { return request->done; }, kTroublePatienceMs));
  for (const std::string_view start : {kNotApplied, kMaybeApplied}) {
    if (request->error().starts_with(start))
      return absl::AbortedError(std::string(request->error().substr(start.size())));
  }
  return ReplyValue::Of(request->reply);
}

absl::Status ServerLink::RunUntil(const std::function<bool()>& is_done, uint64_t patience_ms) {
  std::string failure;
  uint64_t well_ms = loop_.NowMs();
  loop_.Run([&]() -> uint64_t {
    const uint64_t sleep_ms = client_->Upkeep();
    const std::string trouble = client_->topology().FindTrouble();
    if (trouble.empty()) well_ms = loop_.NowMs();
    failure = client_->refusal();
    if (failure.empty() && loop_.NowMs() - well_ms >= patience_ms) failure = trouble;
    if (!is_done() && failure.empty()) return sleep_ms;
    loop_.Stop();
    return 0;
  });
  return is_done() ? absl::OkStatus() : absl::AbortedError(failure);
}

}  // namespace hotkv::admin
