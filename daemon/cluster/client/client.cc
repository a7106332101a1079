#include "daemon/cluster/client/client.h"

#include <algorithm>
#include <array>
#include <utility>

namespace hotkv::cluster {
namespace {

constexpr uint64_t kLeastSlowPatienceMs = 3500;
constexpr uint64_t kRetryPauseMs = 20;
constexpr size_t kMostErrandsOfLane = 65'536;
// With these a server says that it has run nothing, and may soon do better.
constexpr auto kPassingErrors =
    std::to_array<std::string_view>({"TRYAGAIN ", "CLUSTERDOWN ", "LOADING ", "READONLY ", "MASTERDOWN ", "BUSY "});

}  // namespace

Client::Client(Loop& loop, Access access)
    : loop_(loop),
      access_(std::move(access)),
      slow_patience_ms_(std::max(access_.timeout_ms, kLeastSlowPatienceMs)),
      // A wire hears of its connection's troubles itself.
      hub_(loop, [](const std::string& /*warning*/) {}),
      topology_({access_,
                 [this](const ServerAddress& address, bool is_sentinel) {
                   return std::make_unique<Node>(address, static_cast<Wire::Owner&>(*this), loop_, hub_, access_,
                                                 is_sentinel ? sentinel_greeting_ : server_greeting_,
                                                 slow_patience_ms_);
                 },
                 [this](Node& node, const ErrandPtr& errand) { SendTo(node, errand); },
                 [this](const std::string& cause) { OnRefused(cause); }}) {
  hub_.set_limits({.max_connections = SIZE_MAX, .max_buffered_bytes = SIZE_MAX});
}

void Client::Send(const ErrandPtr& errand) {
  Admit(*errand);
  errand->lane = topology_.clustered() ? errand->slot : 0;
  Lane& lane = lanes_[errand->lane];
  if (lane.on_wire + lane.parked.size() >= kMostErrandsOfLane) {
    return Fail(*errand, "too many commands are waiting for this shard");
  }
  Node* owner = topology_.OwnerOf(errand->slot);
  if (owner == nullptr || !lane.parked.empty() || (lane.on_wire > 0 && lane.node != owner)) return Park(errand, 0);
  lane.node = owner;
  ++lane.on_wire;
  PutOnWire(*owner, errand);
}

void Client::SendTo(Node& node, const ErrandPtr& errand) {
  errand->direct = true;
  Admit(*errand);
  PutOnWire(node, errand);
}

uint64_t Client::Upkeep() {
  const uint64_t now_ms = loop_.NowMs();
  for (const auto& [address, node] : topology_.nodes()) {
    node->quick.Upkeep();
    node->slow.Upkeep();
  }
  if (now_ms >= next_expiry_ms_) Expire();
  topology_.Upkeep(now_ms, /*may_forget=*/stalled_.empty());
  ResumeLanes();
  if (hub_.RunDeferred()) return 0;
  const uint64_t until_expiry_ms = std::max(next_expiry_ms_, now_ms) - now_ms;
  return std::min(until_expiry_ms, stalled_.empty() ? 100 : kRetryPauseMs / 4);
}

void Client::OnReply(Node& from, const ErrandPtr& errand) {
  TakeOffWire(*errand);
  if (!errand->direct && errand->reply.starts_with('-') && Reroute(from, errand)) return;
  errand->unanswered = 0;
  // The replica that it waited for has turned out to be gone.
  if (!from.vitals.has_replica) errand->unconfirmed = false;
  Finish(*errand);
}

void Client::OnLost(Node& /*from*/, const ErrandPtr& errand, const std::string& cause) {
  TakeOffWire(*errand);
  if (errand->direct || (errand->in_doubt() && !errand->repeatable)) return Fail(*errand, cause);
  errand->asked = nullptr;
  lanes_[errand->lane].cause = cause;
  Park(errand, 0);
}

void Client::OnRefused(const std::string& cause) {
  if (refusal_.empty()) refusal_ = cause;
}

void Client::Admit(Errand& errand) {
  const uint64_t usual_ms = errand.pace == Errand::Pace::kQuick ? access_.timeout_ms : slow_patience_ms_;
  errand.number = next_number_++;
  errand.deadline_ms = loop_.NowMs() + (errand.patience_ms > 0 ? std::min(errand.patience_ms, usual_ms) : usual_ms);
  next_expiry_ms_ = std::min(next_expiry_ms_, errand.deadline_ms);
  ++outstanding_;
}

void Client::PutOnWire(Node& node, const ErrandPtr& errand) {
  errand->on_wire = true;
  Wire& wire = errand->pace == Errand::Pace::kQuick ? node.quick : node.slow;
  wire.Send(errand, /*asking=*/std::exchange(errand->asked, nullptr) != nullptr,
            /*awaits_replica=*/errand->pace == Errand::Pace::kReplicated && node.vitals.has_replica);
}

void Client::TakeOffWire(Errand& errand) {
  errand.on_wire = false;
  if (!errand.direct) --lanes_[errand.lane].on_wire;
}

// False if the error is the errand's own.
bool Client::Reroute(Node& from, const ErrandPtr& errand) {
  const std::string_view error = errand->error();
  const bool moved = error.starts_with("MOVED ");
  Node* next = moved || error.starts_with("ASK ") ? topology_.FindRedirection(from, error) : nullptr;
  const auto is_passing = [error](std::string_view kind) { return error.starts_with(kind); };
  if (next == nullptr && std::ranges::none_of(kPassingErrors, is_passing)) return false;
  if (next != nullptr && moved) topology_.Move(errand->slot, *next);
  if (!moved) errand->asked = next;
  lanes_[errand->lane].cause = from.address.Show() + " says: " + std::string(error);
  Park(errand, next != nullptr ? 0 : kRetryPauseMs);
  return true;
}

void Client::Park(const ErrandPtr& errand, uint64_t pause_ms) {
  Lane& lane = lanes_[errand->lane];
  lane.parked.emplace(errand->number, errand);
  lane.resume_ms = std::max(lane.resume_ms, loop_.NowMs() + pause_ms);
  stalled_.insert(errand->lane);
}

void Client::ResumeLanes() {
  std::erase_if(stalled_, [this](uint16_t number) {
    Lane& lane = lanes_[number];
    if (lane.on_wire > 0 || loop_.NowMs() < lane.resume_ms) return lane.parked.empty();
    bool all_to_owner = true;
    for (; !lane.parked.empty(); lane.parked.erase(lane.parked.begin())) {
      const ErrandPtr& errand = lane.parked.begin()->second;
      Node* node = errand->asked != nullptr ? errand->asked : topology_.OwnerOf(errand->slot);
      if (node == nullptr) {
        const std::string trouble = topology_.FindTrouble();
        lane.cause = trouble.empty() ? "no server has slot " + std::to_string(errand->slot) : trouble;
        break;
      }
      all_to_owner &= errand->asked == nullptr;
      lane.node = all_to_owner ? node : nullptr;
      ++lane.on_wire;
      PutOnWire(*node, errand);
    }
    return lane.parked.empty();
  });
}

void Client::Expire() {
  const uint64_t now_ms = loop_.NowMs();
  next_expiry_ms_ = UINT64_MAX;
  // Collected first, since an errand that is done may send another.
  std::vector<std::pair<ErrandPtr, std::string>> overdue;
  const auto is_overdue = [&](const Errand& errand) {
    if (!errand.done && errand.deadline_ms > now_ms) next_expiry_ms_ = std::min(next_expiry_ms_, errand.deadline_ms);
    return !errand.done && errand.deadline_ms <= now_ms;
  };
  for (const auto& [address, node] : topology_.nodes()) {
    for (const Wire* wire : {&node->quick, &node->slow}) {
      const std::string cause =
          wire->failure().empty() ? address.Show() + " has not answered in time" : wire->failure();
      wire->VisitErrands([&](const ErrandPtr& errand) {
        if (is_overdue(*errand)) overdue.emplace_back(errand, cause);
      });
    }
  }
  for (const uint16_t number : stalled_) {
    Lane& lane = lanes_[number];
    std::erase_if(lane.parked, [&](const auto& entry) {
      if (!is_overdue(*entry.second)) return false;
      overdue.emplace_back(entry.second, lane.cause.empty() ? "the shard has not answered in time" : lane.cause);
      return true;
    });
  }
  for (const auto& [errand, cause] : overdue) GiveUp(*errand, cause);
}

void Client::GiveUp(Errand& errand, std::string_view cause) {
  if (errand.done) return;
  if (errand.on_wire) TakeOffWire(errand);
  Fail(errand, cause);
}

void Client::Fail(Errand& errand, std::string_view cause) {
  if (!errand.direct) ++failures_;
  errand.unconfirmed = false;
  errand.reply = "-" + std::string(errand.in_doubt() ? kMaybeApplied : kNotApplied) + std::string(cause) + "\r\n";
  Finish(errand);
}

void Client::Finish(Errand& errand) {
  errand.done = true;
  --outstanding_;
  if (errand.on_done) std::exchange(errand.on_done, nullptr)(errand);
  if (errand.bell != nullptr) (*errand.bell)();
}

}  // namespace hotkv::cluster
