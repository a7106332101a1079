#include "daemon/cluster/old_key_check.h"

#include <fmt/format.h>

#include <algorithm>

namespace hotkv::cluster {

void OldKeyCheck::Begin() {
  if (busy()) return;
  old_parts_.clear();
  // A request may be done as soon as it is sent.
  under_way_ = 1;
  for (const auto& [id, limiter] : service_.registry().limiters()) {
    const std::string& name = limiter->name();
    if (!HashesMoreIn(service_.config, name)) continue;
    for (size_t partition = 0; partition < partitions_.count(); ++partition) {
      if (mirror_.Find(name, partition) == nullptr || !mirror_.CanReach(name, partition)) continue;
      Request request = mirror_.RequestAbout(kOldKeysCommand, name, partition, {Pack(false)});
      request.on_done = [this, name, partition](const Request& done) { TakeAnswer(name, partition, done); };
      ++under_way_;
      client_.Send(std::move(request));
    }
  }
  if (--under_way_ == 0) End();
}

void OldKeyCheck::TakeAnswer(const std::string& name, size_t partition, const Request& request) {
  if (const auto answer = MessageIn<OldKeysAnswer>(ReplyValue::Of(request.reply)); answer && answer->is_old) {
    limiters_[name] = std::max(limiters_[name], answer->longest_key);
    old_parts_.emplace_back(name, partition);
  } else if (request.error().starts_with("NOPERM") || request.error().starts_with("ERR unknown command")) {
    refusal_ = absl::FailedPreconditionError(fmt::format(
        "cannot use the cluster: its servers need this version's module, and its user needs +{}", kOldKeysCommand));
  }
  if (--under_way_ == 0) End();
}

void OldKeyCheck::End() {
  outcome_ = std::exchange(refusal_, {});
  outcome_.Update(CheckOldLimiters(service_.config, std::exchange(limiters_, {})));
  if (!outcome_.ok()) old_parts_.clear();
}

void OldKeyCheck::Accept() {
  for (const auto& [name, partition] : std::exchange(old_parts_, {})) {
    client_.Send(mirror_.RequestAbout(kOldKeysCommand, name, partition, {Pack(true)}));
  }
}

}  // namespace hotkv::cluster
