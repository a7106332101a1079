#include "daemon/cluster/front.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "daemon/cluster/cluster_query.h"
#include "daemon/service/declared/declared_limiters.h"

namespace hotkv::cluster {
namespace {

constexpr uint64_t kReviewMs = 100;
constexpr uint64_t kSurveyMs = 1000;
// For a shard that was away at the start, and an old dump that is restored while the daemon runs.
constexpr uint64_t kOldKeysMs = 10'000;
// With many limiters the surveys are further apart, so that they stay a small part of a server's work.
constexpr size_t kSurveyedRowsPerMs = 2;

double FullnessOf(int64_t bytes, int64_t most_bytes) {
  return most_bytes > 0 ? static_cast<double>(bytes) / static_cast<double>(most_bytes) : 0;
}

}  // namespace

absl::StatusOr<Access> AccessOf(const Config& config) {
  const Settings& settings = config.settings;
  absl::StatusOr<Access> access =
      Access::Of({settings.cluster_urls, settings.cluster_sentinel, config.cluster_password, settings.cluster_ca_file,
                  settings.cluster_cert_file, settings.cluster_key_file});
  if (!access.ok())
    return absl::InvalidArgumentError(config.file + ": cluster: " + std::string(access.status().message()));
  access->timeout_ms = static_cast<uint64_t>(settings.cluster_timeout_ms);
  return access;
}

Front::Front(std::unique_ptr<Transport> transport, Service& service, Access access)
    : service_(service),
      client_(std::move(transport), std::move(access)),
      partitions_(service.config.settings.cluster_prefix,
                  static_cast<size_t>(service.config.settings.cluster_partitions)) {
  service.backend = this;
  service.cluster_view = &view_;
}

std::unique_ptr<Query> Front::OpenQuery(Service& /*service*/, std::function<void()> wake) {
  return std::make_unique<ClusterQuery>(*this, std::move(wake));
}

uint64_t Front::Upkeep() {
  if (NowMs() - reviewed_ms_ >= kReviewMs) {
    reviewed_ms_ = NowMs();
    ReviewHealth();
    ReviewRisksOfLoss();
    mirror_.Review();
    while (view_.registry.FreeDropped()) {
    }
    if (view_.ready) ReviewConfig();
    if (view_.ready) mirror_.SurveyIfDue(kSurveyMs + (mirror_.size() / kSurveyedRowsPerMs));
  }
  if (view_.ready) reporter_.Step(/*hurry=*/service_.leaving());
  batcher_.Flush();
  return client_.Upkeep();
}

std::optional<absl::Status> Front::ContinueChecking() {
  if (!client_.refusal().empty()) return absl::FailedPreconditionError("cannot use the cluster: " + client_.refusal());
  if (stage_ == Stage::kSurveying) {
    if (std::optional<absl::Status> failure = EndFirstSurvey()) return failure;
  }
  return stage_ == Stage::kCheckingOldKeys && !old_keys_.busy() ? std::optional(old_keys_.outcome()) : std::nullopt;
}

std::optional<absl::Status> Front::ContinueStarting() {
  if (stage_ == Stage::kOver) return std::nullopt;
  std::optional<absl::Status> outcome = ContinueChecking();
  if (outcome && outcome->ok()) {
    outcome.reset();
    old_keys_.Accept();
    declarer_.DeclareAll();
    stage_ = Stage::kDeclaring;
  }
  if (!outcome && stage_ == Stage::kDeclaring && !declarer_.busy()) {
    ReportUnapplied(service_, declarer_.ListUnapplied());
    outcome = absl::OkStatus();
  }
  if (!outcome) return std::nullopt;
  stage_ = Stage::kOver;
  view_.ready = outcome->ok();
  ReviewHealth();
  service_.persistence.waiters().WakeReady();
  return outcome;
}

// Gives an outcome only if the start has failed.
std::optional<absl::Status> Front::EndFirstSurvey() {
  if (mirror_.is_surveying()) return std::nullopt;
  if (mirror_.survey_error().starts_with("NOPERM"))
    return absl::FailedPreconditionError("cannot use the cluster: " + mirror_.survey_error());
  if (!mirror_.has_surveyed()) {
    mirror_.SurveyIfDue(kReviewMs);
    return std::nullopt;
  }
  if (const std::string other_count = mirror_.FindOtherCount(); !other_count.empty()) {
    return absl::InvalidArgumentError(other_count +
                                      ": to change the count, dump the limiters and restore them under a new prefix");
  }
  CheckOldKeys();
  stage_ = Stage::kCheckingOldKeys;
  return std::nullopt;
}

void Front::ApplyConfig() {
  CheckOldKeys();
  declarer_.DeclareAll();
}

void Front::CheckOldKeys() {
  old_keys_checked_ms_ = NowMs();
  old_keys_.Begin();
}

void Front::ReviewConfig() {
  if (declarer_.busy() || old_keys_.busy()) return;
  std::set<std::string> causes = declarer_.ListUnapplied();
  if (!old_keys_.outcome().ok()) causes.emplace(std::string(old_keys_.outcome().message()));
  ReportUnapplied(service_, std::move(causes));
  old_keys_.Accept();
  declarer_.Review();
  if (NowMs() - old_keys_checked_ms_ >= kOldKeysMs) CheckOldKeys();
}

void Front::ReviewRisksOfLoss() {
  std::string epochs;
  std::string warning;
  for (const Node* primary : client_.topology().primaries()) {
    epochs += primary->vitals.data_epoch;
    if (!warning.empty() || primary->vitals.harmful_policy.empty()) continue;
    warning = fmt::format(
        "Server {} has maxmemory-policy {}, so it will evict whole limiters once it is full. Set noeviction there.",
        primary->address.Show(), primary->vitals.harmful_policy);
  }
  if (!data_epochs_.empty() && epochs != data_epochs_) mirror_.SuspectLoss();
  if (!warning.empty() && warning != view_.eviction_warning) Log(Severity::kWarning, warning);
  data_epochs_ = std::move(epochs);
  view_.eviction_warning = std::move(warning);
}

void Front::ReviewHealth() {
  const Topology& topology = client_.topology();
  view_.failed_commands = client_.failures() + batcher_.more_failures();
  view_.shards = topology.primaries().size();
  view_.shards_away = 0;
  view_.memory_bytes = view_.max_memory_bytes = 0;
  for (const Node* primary : topology.primaries()) {
    if (!primary->FindTrouble().empty()) ++view_.shards_away;
    const Vitals& of = primary->vitals;
    if (std::pair(FullnessOf(of.memory_bytes, of.max_memory_bytes), of.memory_bytes) >
        std::pair(FullnessOf(view_.memory_bytes, view_.max_memory_bytes), view_.memory_bytes)) {
      view_.memory_bytes = of.memory_bytes;
      view_.max_memory_bytes = of.max_memory_bytes;
    }
  }
  std::string trouble = topology.FindTrouble();
  if (trouble.empty() && view_.ready) trouble = mirror_.FindOtherCount();
  if (trouble.empty() && view_.ready) {
    const std::string error = mirror_.survey_error().empty() ? declarer_.FindWriteRefusal() : mirror_.survey_error();
    if (!error.empty()) trouble = "a server says: " + error;
  }
  if (trouble.empty() != view_.trouble.empty() && (view_.ready || client_.refusal().empty())) {
    Log(trouble.empty() ? Severity::kInfo : Severity::kError,
        trouble.empty() ? "the cluster is well again" : "the cluster is in trouble: " + trouble);
  }
  view_.trouble = std::move(trouble);
}

}  // namespace hotkv::cluster
