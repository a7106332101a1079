#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/backend/backend.h"
#include "daemon/cluster/batcher.h"
#include "daemon/cluster/cluster_events.h"
#include "daemon/cluster/declarer.h"
#include "daemon/cluster/mirror.h"
#include "daemon/cluster/old_key_check.h"

namespace hotkv::cluster {

// By the config's [cluster] section, which has a URL.
absl::StatusOr<Access> AccessOf(const Config& config);

// What a daemon has in place of a store when its limiters live in a cluster. It belongs to the loop's thread.
class Front final : public Backend {
 public:
  // It enters itself in the service, whose config has a cluster.
  Front(std::unique_ptr<Transport> transport, Service& service, Access access);
  Front(Loop& loop, Service& service, Access access)
      : Front{MakeTcpTransport(loop, access.tls), service, std::move(access)} {}
  Front(const Front&) = delete;
  Front& operator=(const Front&) = delete;
  ~Front() override = default;

  std::unique_ptr<Relay> OpenRelay(AnswerQueue& answers, Reply& reply) override;
  std::unique_ptr<Query> OpenQuery(Service& service, std::function<void()> wake) override;

  // Call before the loop sleeps. Returns the most milliseconds to sleep.
  uint64_t Upkeep();
  // Takes the start a step further, and gives its outcome, once. While no server answers there is none.
  std::optional<absl::Status> ContinueStarting();
  // The same for the start's first part, which changes nothing in the cluster.
  std::optional<absl::Status> ContinueChecking();
  void ApplyConfig();

  Service& service() { return service_; }
  Client& client() { return client_; }
  const Partitions& partitions() const { return partitions_; }
  Batcher& batcher() { return batcher_; }
  Mirror& mirror() { return mirror_; }
  bool reports_refusals() const { return reporter_.busy(); }
  uint64_t NowMs() const { return client_.NowMs(); }

 private:
  enum class Stage : uint8_t { kSurveying, kCheckingOldKeys, kDeclaring, kOver };

  std::optional<absl::Status> EndFirstSurvey();
  void CheckOldKeys();
  void ReviewConfig();
  void ReviewHealth();
  void ReviewRisksOfLoss();

  Service& service_;
  ClusterView view_;
  Client client_;
  Partitions partitions_;
  Batcher batcher_{service_, client_, partitions_};
  Mirror mirror_{service_, client_, partitions_};
  Declarer declarer_{service_, client_, partitions_, mirror_};
  OldKeyCheck old_keys_{service_, client_, partitions_, mirror_};
  RefusalReporter reporter_{service_.persistence.events().sums(), client_, partitions_};
  Stage stage_ = Stage::kSurveying;
  uint64_t old_keys_checked_ms_ = 0;
  uint64_t reviewed_ms_ = 0;
  // Those of all primaries, in a row.
  std::string data_epochs_;
};

}  // namespace hotkv::cluster
