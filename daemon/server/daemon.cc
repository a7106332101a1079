#include "daemon/server/daemon.h"

#include <fmt/format.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "daemon/server/resources.h"
#include "daemon/service/declared/config_changes.h"
#include "daemon/service/declared/config_warnings.h"
#include "daemon/service/declared/declared_limiters.h"
#include "daemon/service/logs/audit_trail.h"
#include "limiter/base/text.h"
#include "storage/rescue.h"
#include "storage/store_opener.h"

namespace hotkv {
namespace {

// A stop gives up when no batch has been saved for this long.
constexpr int64_t kStopPatienceUs = 10'000'000;

absl::Status ExplainLoadFailure(const absl::Status& failure, const std::string& data_dir) {
  const std::string cause(failure.message());
  if (absl::IsUnimplemented(failure)) return failure;
  if (!absl::IsDataLoss(failure))
    return {failure.code(), fmt::format("cannot open the store in {}: {}", data_dir, cause)};
  return absl::DataLossError(fmt::format(
      "the store in {0} is damaged: {1}. See what is wrong with `hotkv-admin verify --data-dir {0}`; `hotkv-admin "
      "dump` works if no live row is hit. Then restore a dump with `hotkv-admin restore --force`, or move the "
      "directory "
      "away to start empty",
      data_dir, cause));
}

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::function<void(const std::string&)> WarnThrough(ThrottledLog& log, const Clock& clock) {
  return [&log, &clock](const std::string& message) { log.Log(Severity::kWarning, message, clock.BootTimeUs()); };
}

}  // namespace

Daemon::Daemon(CommandLine line, std::vector<InheritedSocket> inherited)
    : line_(std::move(line)),
      persistence_(clock_, [this] { loop_.Wake(); }),
      sessions_(service_, [this] { return network_.UsageOf(Way::kResp); }),
      site_(
          service_, [this] { return MeasureClients(); }, [this] { loop_.Wake(); }),
      grpc_(service_),
      network_(loop_, WarnThrough(network_log_, clock_)),
      report_port_(loop_, [this](auto sender, auto bytes) { site_.reports().TakeLogLine(sender, bytes); }),
      ports_(std::move(inherited)) {
  for (const int signal : {SIGTERM, SIGINT}) loop_.OnSignal(signal, [this] { service_.Stop(); });
  loop_.OnSignal(SIGHUP, [this] { reloader_->Request(); });
  service_.measure_threads = [this] { return ThreadUsage{network_.CountConnections(), network_.SerialTime()}; };
  service_.rescue = [this](std::string_view directory) { return Rescue(directory); };
  loop_.OnSignal(SIGUSR1, [this] {
    const absl::Status status = Rescue({}).status();
    if (!status.ok()) Log(Severity::kError, "SIGUSR1 started no rescue: " + std::string(status.message()));
  });
}

absl::Status Daemon::Run(Config config, Home home, std::optional<TlsContext> tls) {
  tls_ = std::move(tls);
  if (const size_t threads = CountIoThreads(config.settings); threads > 1) {
    network_.StartThreads(threads, [this] { return NeedsMainLoop(); });
  }
  reloader_.emplace(line_, config, [this] { loop_.Wake(); });
  Adopt(std::move(config));
  if (auto* access = std::get_if<cluster::Access>(&home)) {
    front_.emplace(loop_, service_, std::move(*access));
  } else {
    data_dir_ = std::get<DataDir>(std::move(home));
    persistence_.StartLoading(OpenerOfStore(data_dir_->store_path(), ColdReadingOf(service_.config.settings)),
                              static_cast<size_t>(service_.config.settings.max_memory));
  }
  service_.drains_first = front_ || ports_.has_inherited() || service_.config.settings.serves_envoy();
  if (absl::Status status = Listen(); !status.ok()) return status;
  loop_.Run([this] { return BeforeSleep(); });
  network_.StopListening();
  RefuseWaitingRequests();
  if (service_.phase == Phase::kFailedToStart) network_.CloseAll(/*flushes_all=*/false);
  // After a failure the storage thread may be stuck in a write, so the caller ends the process without waiting for it.
  if (!outcome_.ok()) return outcome_;
  // A client that sees its connection close may start the next daemon at once.
  persistence_.Close();
  control_.reset();
  const std::string saved =
      front_ ? "" : ", with everything saved in " + std::exchange(data_dir_, std::nullopt)->path().string();
  network_.CloseAll(/*flushes_all=*/service_.drains_first && service_.loaded());
  Log(Severity::kInfo, "stopped" + saved);
  return absl::OkStatus();
}

absl::Status Daemon::Listen() {
  const TlsContext* tls = tls_ ? &*tls_ : nullptr;
  absl::Status status = ports_.Listen(
      service_.config.settings, {network_.hub(Way::kResp), [this](Link& link) { return sessions_.Open(link); }, tls},
      {network_.hub(Way::kHttp), [this](Link& link) { return site_.Open(link); }, tls},
      {network_.hub(Way::kGrpc), [this](Link& link) { return grpc_.Open(link); }, grpc_tls_ ? &*grpc_tls_ : nullptr});
  if (status.ok()) status = ports_.ListenForReports(service_.config.settings, report_port_);
  // A load soon ends, and clients do best to wait for that in the system's queue. A cluster may stay away.
  return status.ok() && front_ ? ports_.AcceptInherited() : status;
}

uint64_t Daemon::BeforeSleep() {
  constexpr uint64_t kDrainingSleepMs = 5;
  constexpr uint64_t kHealthReviewMs = 1000;
  if (has_ended()) return 0;
  const uint64_t now_ms = loop_.NowMs();
  if (service_.phase == Phase::kServing) ReloadIfRead();
  const bool drops_more = grpc_.Upkeep();
  if (now_ms - health_reviewed_ms_ >= kHealthReviewMs) {
    health_reviewed_ms_ = now_ms;
    FindOutages(service_);
  }
  const uint64_t site_sleep_ms = site_.Upkeep();
  const uint64_t sleep_ms = std::min(front_ ? KeepCluster() : KeepStore(), site_sleep_ms);
  const bool drains = service_.leaving() && !service_.stopping();
  if (drains) ContinueDraining();
  if (has_ended() || drops_more || network_.has_deferred()) return 0;
  return drains ? std::min(sleep_ms, kDrainingSleepMs) : sleep_ms;
}

uint64_t Daemon::KeepStore() {
  if (const std::optional<absl::Status> loading = persistence_.TakeLoadResult()) {
    if (absl::Status status = BeginServing(*loading); !status.ok()) End(std::move(status));
    return 0;
  }
  if (!persistence_.loaded()) {
    if (service_.stopping()) End(absl::OkStatus());
    network_.RunDeferred();
    return persistence_.Upkeep(clock_.Read());
  }

  // Saved batches release replies, whose clients may then have more to save.
  persistence_.Pump(clock_.Read());
  network_.RunDeferred();
  const Now now = clock_.Read();
  if (service_.stopping()) ContinueStopping(now);
  const uint64_t control_sleep_ms = control_->Upkeep();
  const uint64_t sleep_ms = std::min(persistence_.Upkeep(now), control_sleep_ms);
  if (service_.stopping()) ContinueStopping(now);
  return sleep_ms;
}

uint64_t Daemon::KeepCluster() {
  if (std::optional<absl::Status> start = front_->ContinueStarting()) {
    if (!start->ok()) End(*std::move(start));
    if (has_ended()) return 0;
    for (const std::string& warning : FindConfigWarnings(service_.config, &service_.registry()))
      Log(Severity::kWarning, warning);
    AnnounceReady("found " + CountLoaded() + " in the cluster");
  }
  if (service_.stopping()) End(absl::OkStatus());
  network_.RunDeferred();
  // Last, so that one write takes all that the round's clients have asked.
  return std::min(persistence_.Upkeep(clock_.Read()), front_->Upkeep());
}

bool Daemon::NeedsMainLoop() const { return front_ || service_.leaving() || persistence_.NeedsUpkeep(); }

void Daemon::RefuseWaitingRequests() {
  persistence_.waiters().WakeReady();
  persistence_.cold_waiters().WakeOverdue(kMaxInteger);
  network_.Settle();
}

http::ClientLoads Daemon::MeasureClients() const {
  const auto load_on = [this](Way way, size_t connected) {
    const NetworkUsage usage = network_.UsageOf(way);
    return http::ClientLoad{connected, usage.buffered_bytes, usage.dropped, usage.evicted};
  };
  return {load_on(Way::kResp, sessions_.sessions().size()), load_on(Way::kHttp, site_.client_count()),
          load_on(Way::kGrpc, grpc_.client_count())};
}

absl::Status Daemon::BeginServing(const absl::Status& loading) {
  const Config& config = service_.config;
  if (!loading.ok()) return ExplainLoadFailure(loading, config.settings.data_dir);
  Registry& registry = persistence_.registry();
  const Operation operation = persistence_.OperationAt(clock_.Read());
  // They have passed CheckUpgradeOfLockedStore.
  for (const auto& [id, limiter] : registry.limiters()) limiter->AcceptOldKeys(operation);
  const std::string loaded = CountLoaded();
  ApplyToLimiters(operation);
  OpenControl();
  if (absl::Status status = service_.stopping() ? absl::OkStatus() : ports_.AcceptInherited(); !status.ok())
    return status;
  AnnounceReady("loaded " + loaded + " from " + config.settings.data_dir);
  if (config.settings.max_disk == 0 && persistence_.has_cold_keys()) {
    Log(Severity::kWarning,
        "the store has cold keys, and there is no max_disk: they are kept, and those in use come back into memory");
  } else if (config.settings.max_disk == 0 && registry.memory().full()) {
    Log(Severity::kWarning,
        "the store is larger than max_memory: all of it is kept, and new keys get OOM until it shrinks");
  }
  return absl::OkStatus();
}

void Daemon::OpenControl() {
  control_.emplace(loop_, persistence_, data_dir_->path(), [this](int descriptor) {
    const auto open = [this](Link& link) { return sessions_.OpenForOwner(link); };
    network_.Adopt(Way::kResp, {descriptor, /*is_tcp=*/false, /*tls=*/std::nullopt, open});
  });
}

std::string Daemon::CountLoaded() {
  return Counted(service_.registry().limiters().size(), "limiter") + " and " +
         Counted(static_cast<size_t>(service_.SummarizeLimiters().sum.keys), "key");
}

void Daemon::AnnounceReady(const std::string& findings) {
  service_.Enter(Phase::kServing);
  Log(Severity::kInfo,
      fmt::format("hotkvd " HOTKV_VERSION " is ready on {}; {} in {} ms", fmt::join(ports_.addresses(), ", "), findings,
                  (clock_.BootTimeUs() - service_.started_us) / 1000));
  sd_notify(0, service_.unapplied.empty() ? "READY=1" : "READY=1\nSTATUS=a part of the config is not in force");
}

absl::StatusOr<std::string> Daemon::Rescue(std::string_view directory, ColdCopier::OnDamage on_damage) {
  if (has_ended()) return absl::FailedPreconditionError("hotkvd is stopping");
  if (absl::Status status = persistence_.CheckRescue(/*moves=*/!directory.empty()); !status.ok()) return status;
  const std::string& configured = service_.config.settings.data_dir;
  // A store that still works is replaced where it is.
  const std::string& usual = persistence_.health().lost() ? configured : data_dir_->path().native();
  const std::string path = directory.empty() ? usual : std::string(directory);
  absl::StatusOr<RescueSite> site = PrepareRescue(*data_dir_, path, /*may_replace=*/directory.empty());
  if (!site.ok()) return site.status();
  // With a full disk, the copy would only stop the old store from being written too.
  if (absl::Status room = CheckRoomForRescue(path, persistence_.cold_keys().rows().bytes()); !room.ok()) return room;
  if (site->new_lock) {
    control_.reset();
    data_dir_ = *std::move(site->new_lock);
    OpenControl();
  }
  persistence_.Rescue(OpenerOfRescuedStore(data_dir_->store_path(), *site, ColdReadingOf(service_.config.settings)),
                      on_damage);
  std::string report = "Writing everything into a new store in " + Quoted(path);
  if (site->has_old_store) report += ". The old store will be in " + Quoted(site->aside.string());
  if (!data_dir_->IsAt(configured))
    report += ". Before the next start, move it to storage.data_dir or point that at it";
  Log(Severity::kWarning, report);
  return report;
}

void Daemon::ContinueDraining() {
  // For a client that has connected and not yet spoken, or that never pauses.
  constexpr int64_t kPausePatienceMs = 250;
  const int64_t now_us = clock_.Read().steady_us;
  if (service_.phase == Phase::kAskedToDrain) {
    service_.Enter(Phase::kDraining);
    sd_notify(0, "STOPPING=1");
    network_.StopListening();
    waiting_since_us_ = now_us;
  }
  const int64_t elapsed_ms = (now_us - waiting_since_us_) / 1000;
  const bool all_over = network_.Drain(/*insists=*/elapsed_ms >= kPausePatienceMs);
  // On one machine the next daemon is waiting for the store. A cluster may take seconds to confirm a change.
  const int64_t patience_ms = front_ ? 4000 + service_.config.settings.cluster_timeout_ms : 500;
  const bool has_reported = !front_ || !front_->reports_refusals() || elapsed_ms >= kPausePatienceMs;
  if ((all_over && has_reported) || elapsed_ms >= patience_ms) service_.Enter(Phase::kAskedToStop);
}

void Daemon::ContinueStopping(Now now) {
  if (has_ended()) return;
  if (service_.phase == Phase::kAskedToStop) {
    service_.Enter(Phase::kSaving);
    sd_notify(0, "STOPPING=1");
    network_.StopListening();
    persistence_.events().SaveSums();
    last_ticket_ = persistence_.SaveSoon();
    waiting_since_us_ = now.steady_us;
  }
  if (persistence_.saved_ticket() >= last_ticket_) {
    network_.RunDeferred();  // Sends the replies that were held.
    End(absl::OkStatus());
  } else if (persistence_.health().lost()) {
    waiting_since_us_ = now.steady_us;
    if (persistence_.health().rescuing()) return;
    // Whoever has removed or replaced the whole store may have meant it, and is not overruled.
    const absl::Status loss = persistence_.health().failure();
    // A removal that was under way first shows as the loss of one file.
    const bool is_in_place = !IsDisplaced(loss) && data_dir_->IsAt(data_dir_->path()) && data_dir_->HasStore();
    const bool may_rescue = is_in_place && service_.phase == Phase::kSaving;
    service_.Enter(Phase::kRescuing);
    // Only the operator may give up cold keys.
    if (may_rescue && Rescue(data_dir_->path().native(), ColdCopier::OnDamage::kFail).ok()) return;
    End(absl::UnavailableError("stopped without saving, since the store is damaged or gone: " +
                               std::string(loss.message())));
  } else if (now.steady_us - std::max(waiting_since_us_, persistence_.last_save().steady_us) > kStopPatienceUs) {
    End(absl::UnavailableError(fmt::format("stopped without saving the changes of the last {} s: {}",
                                           persistence_.write_behind().OldestUnsavedAgeUs(now) / 1'000'000,
                                           persistence_.health().trouble())));
  }
}

void Daemon::End(absl::Status outcome) {
  service_.Enter(outcome.ok() || service_.phase >= Phase::kSaving ? Phase::kStopped : Phase::kFailedToStart);
  outcome_ = std::move(outcome);
  loop_.Stop();
}

void Daemon::ReloadIfRead() {
  std::optional<absl::StatusOr<Config>> read = reloader_->TakeResult();
  if (!read) return;
  sd_notify(0, "RELOADING=1");
  const absl::Status status = read->ok() ? TryToReload(**read) : read->status();
  if (read->ok() && !status.ok()) reloader_->Discard(std::move(**read));
  Stats& stats = service_.stats;
  stats.last_reload_failed = !status.ok();
  ++(status.ok() ? stats.reloads : stats.failed_reloads);
  const Config& config = service_.config;
  const std::string report =
      status.ok() ? fmt::format("reloaded {}: {} and {}", config.file, Counted(config.limiters.size(), "limiter"),
                                Counted(config.users.size(), "user"))
                  : "reload failed, and the running config stays: " + std::string(status.message());
  Log(status.ok() ? Severity::kInfo : Severity::kError, report);
  sd_notify(0, ("READY=1\nSTATUS=" + report.substr(0, report.find('\n'))).c_str());
}

absl::Status Daemon::TryToReload(Config& config) {
  Settings& settings = config.settings;
  const Operation operation = service_.OperationAt(clock_.Read());
  const auto [refusal, waiting] =
      PlanReload(service_.config.settings, !service_.users.empty(), config, service_.registry(), operation);
  if (!refusal.ok()) return refusal;
  absl::StatusOr<std::optional<TlsContext>> tls = LoadCertificates(settings);
  if (!tls.ok()) return tls.status();
  if (absl::Status status = FitToMachine(settings); !status.ok()) return status;

  // Listeners point into tls_, and stay until a restart even if the file no longer has them.
  if (tls_ && *tls) *tls_ = **tls;
  AuditReload(service_.config, service_.users, config);
  Adopt(std::move(config));
  ApplyToLimiters(operation);
  sessions_.ReviewAccess();
  if (!waiting.empty()) Log(Severity::kWarning, fmt::format("only a restart will change {}", fmt::join(waiting, ", ")));
  return absl::OkStatus();
}

void Daemon::Adopt(Config config) {
  service_.users = Users(config.users);
  for (DeclaredUser& user : config.users) user.password.clear();
  config.cluster_password.clear();
  service_.always_sync = config.settings.durability == "always";
  const auto limit = [this](Way way, int64_t clients) {
    network_.SetLimits(way, {.max_connections = static_cast<size_t>(clients) + kSpareConnections,
                             .max_buffered_bytes = MaxClientBufferBytes()});
  };
  limit(Way::kResp, config.settings.max_clients);
  limit(Way::kHttp, config.settings.http_max_clients);
  limit(Way::kGrpc, config.settings.envoy_max_clients);
  if (tls_) grpc_tls_ = tls_->ForHttp2();
  SetLogLevel(config.settings);
  persistence_.events().set_retention(config.settings.event_retention());
  std::swap(service_.config, config);
  site_.Configure();
  grpc_.Configure();
  reloader_->Discard(std::move(config));
}

void Daemon::ApplyToLimiters(const Operation& operation) {
  const Config& config = service_.config;
  if (front_) {
    for (const std::string& warning : FindConfigWarnings(config, &service_.registry()))
      Log(Severity::kWarning, warning);
    return front_->ApplyConfig();
  }
  Registry& registry = persistence_.registry();
  registry.set_max_limiters(static_cast<size_t>(config.settings.max_limiters));
  registry.memory().set_cap(static_cast<size_t>(config.settings.max_memory));
  persistence_.cold_keys().set_max_disk(config.settings.max_disk);
  ApplyDeclaredLimiters(service_, operation);
  for (const auto& [id, limiter] : registry.limiters()) {
    if (const auto warning = LostZoneWarning(limiter->name(), limiter->policy())) Log(Severity::kWarning, *warning);
  }
  persistence_.SaveSoon();
}

}  // namespace hotkv
