#include "daemon/service/store_health.h"

#include "daemon/service/log.h"

namespace hotkv {

void StoreHealth::OnFailures(const absl::Status& latest, uint64_t count) {
  failure_ = latest;
  write_failures_ += count;
}

void StoreHealth::OnWorking() {
  failure_ = absl::OkStatus();
  writing_since_us_.reset();
  stalled_ = false;
}

void StoreHealth::Review(bool behind, int64_t now_us) {
  stalled_ = writing_since_us_ && now_us - *writing_since_us_ >= kStallUs;
  if (lost()) {
    trouble_ = "it is damaged or gone, and needs the RESCUE command: " + std::string(failure_.message());
  } else if (!failure_.ok()) {
    trouble_ = std::string(failure_.message());
  } else if (stalled_) {
    trouble_ = "a write to the disk has stalled";
  } else if (behind) {
    trouble_ = "the disk fell behind, and everything is being saved anew";
  } else {
    trouble_.clear();
  }
  KeepLogUpToDate(now_us);
}

void StoreHealth::KeepLogUpToDate(int64_t now_us) {
  constexpr int64_t kMinuteUs = 60'000'000;
  if (lost()) {
    if (logged_ == Report::kLost && now_us < next_reminder_us_) return;
    Log(Severity::kError,
        "the store is damaged or gone, and nothing is being saved: " + std::string(failure_.message()) +
            ". Do not stop hotkvd: its memory still has all but cold keys. Send it the RESCUE command or "
            "SIGUSR1, and it writes a new store");
    logged_ = Report::kLost;
    next_reminder_us_ = now_us + kMinuteUs;
    next_all_clear_us_ = now_us;
  } else if (!trouble_.empty() && logged_ == Report::kHealthy) {
    Log(Severity::kError, "the store cannot be written; state is kept in memory until it can: " + trouble_);
    logged_ = Report::kFailing;
  } else if (trouble_.empty() && logged_ != Report::kHealthy && now_us >= next_all_clear_us_) {
    Log(Severity::kInfo, "the store is being written again");
    logged_ = Report::kHealthy;
    next_all_clear_us_ = now_us + kMinuteUs;
  }
}

}  // namespace hotkv
