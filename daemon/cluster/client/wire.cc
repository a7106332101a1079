#include "daemon/cluster/client/wire.h"

#include <algorithm>
#include <utility>

#include "daemon/resp/reply_reader.h"

namespace hotkv::cluster {
namespace {

constexpr uint64_t kRedialMs = 100;
// Looking a name up, TLS and the greeting take several round trips.
constexpr uint64_t kLeastDialPatienceMs = 2000;
constexpr uint64_t kMostDialPatienceMs = 10'000;

}  // namespace

// The hub owns it, and it may outlive the wire's use of it.
class Wire::Speaker final : public Protocol {
 public:
  Speaker(Wire& of, Link& with) : wire(&of), link(with) {}
  ~Speaker() override {
    if (wire != nullptr) wire->Close(wire->About("has closed the connection"));
  }

  size_t Consume(std::string_view input) override {
    size_t taken = 0;
    if (wire != nullptr) wire->heard_ms_ = wire->setup_.loop.NowMs();
    while (wire != nullptr) {
      const std::optional<size_t> size = MeasureReply(input.substr(taken));
      if (!size) wire->Refuse("does not answer as Redis or Valkey would");
      if (size.value_or(0) == 0) break;
      wire->Take(input.substr(std::exchange(taken, taken + *size), *size));
    }
    return taken;
  }
  std::string_view Sendable() override { return wire != nullptr ? wire->output_.view() : ""; }
  void Sent(size_t /*bytes*/) override {
    constexpr size_t kKeptBytes = size_t{1} << 20;
    if (wire == nullptr) return;
    wire->output_.Clear();
    if (wire->output_.capacity() > kKeptBytes) wire->output_ = ByteBuffer();
  }
  State state() const override { return State::kListening; }
  size_t max_unsent_bytes() const override { return SIZE_MAX; }
  size_t buffered_bytes() const override { return 0; }
  void OnTlsFailure(const std::string& cause) override {
    if (wire != nullptr) wire->Refuse("does not agree on TLS: " + cause);
  }

  Wire* wire;
  Link& link;
};

Wire::~Wire() { Detach(); }

void Wire::Send(ErrandPtr errand, bool asking, bool awaits_replica) {
  const uint32_t commands = errand->commands;
  entries_.push_back({std::move(errand), asking, commands, awaits_replica});
  if (!up_) return Connect();
  if (entries_.size() == 1) heard_ms_ = setup_.loop.NowMs();
  Write(entries_.back());
}

void Wire::Upkeep() {
  if (!up_ && !idle()) Connect();
  const bool connecting = !up_ && (dial_ || speaker_ != nullptr);
  if (!connecting && (!up_ || idle())) return;
  const uint64_t patience_ms =
      connecting ? std::clamp(setup_.patience_ms, kLeastDialPatienceMs, kMostDialPatienceMs) : setup_.patience_ms;
  if (setup_.loop.NowMs() - heard_ms_ <= patience_ms) return;
  Close(About("has not answered for " + std::to_string(patience_ms) + " ms"));
}

void Wire::Close(std::string cause) {
  Detach();
  if (!std::exchange(up_, false)) next_dial_ms_ = setup_.loop.NowMs() + kRedialMs;
  failure_ = std::move(cause);
  output_ = ByteBuffer();
  for (const Entry& entry : std::exchange(entries_, {})) {
    if (!entry.errand->done) setup_.owner.OnLost(setup_.node, entry.errand, failure_);
  }
}

void Wire::VisitErrands(const std::function<void(const ErrandPtr&)>& visit) const {
  for (const Entry& entry : entries_) visit(entry.errand);
}

void Wire::Connect() {
  if (dial_ || speaker_ != nullptr || setup_.loop.NowMs() < next_dial_ms_) return;
  heard_ms_ = setup_.loop.NowMs();
  const auto make_speaker = [this](Link& link) {
    auto speaker = std::make_unique<Speaker>(*this, link);
    speaker_ = speaker.get();
    greeting_replies_ = 0;
    output_.Append(setup_.greeting.request());
    return speaker;
  };
  const auto on_failure = [this](const std::string& cause) {
    Close("cannot connect to " + setup_.address.Show() + ": " + cause);
  };
  const std::optional<TlsContext>& tls = setup_.access.tls;
  dial_.emplace(setup_.hub, setup_.address, tls ? std::optional(tls->ForServerAt(setup_.address.host)) : std::nullopt,
                Dial::Outcome{make_speaker, on_failure});
}

void Wire::Write(const Entry& entry) {
  if (output_.empty()) speaker_->link.Wake();
  if (entry.asking) output_.Append(EncodeCommand({"ASKING"}));
  output_.Append(entry.errand->request);
  if (entry.awaits_replica) output_.Append(EncodeCommand({"WAIT", "1", kReplicaPatienceMs}));
  ++entry.errand->unanswered;
}

void Wire::Take(std::string_view reply) {
  if (!up_) return TakeGreeting(reply);
  if (idle()) return Close(About("has sent a reply to no command"));
  Entry& entry = entries_.front();
  Errand& errand = *entry.errand;
  if (entry.asking) {
    entry.asking = false;
  } else if (entry.commands == 0) {
    entry.awaits_replica = false;
    errand.unconfirmed = !errand.done && ReplyValue::Of(reply).number == 0;
  } else {
    --entry.commands;
    if (!errand.done && !entry.has_error) errand.reply = reply;
    entry.has_error |= reply.starts_with('-');
  }
  if (entry.commands > 0 || entry.awaits_replica) return;
  const ErrandPtr answered = std::move(entry.errand);
  entries_.pop_front();
  if (answered->done) return;
  --answered->unanswered;
  setup_.owner.OnReply(setup_.node, answered);
}

void Wire::TakeGreeting(std::string_view reply) {
  const std::string objection = setup_.greeting.FindObjection(greeting_replies_, reply);
  if (!objection.empty()) return Refuse(objection);
  if (++greeting_replies_ < setup_.greeting.size()) return;
  up_ = true;
  failure_.clear();
  std::erase_if(entries_, [](const Entry& entry) { return entry.errand->done; });
  for (const Entry& entry : entries_) Write(entry);
}

void Wire::Refuse(const std::string& objection) {
  setup_.owner.OnRefused(About(objection));
  Close(About(objection));
}

void Wire::Detach() {
  dial_.reset();
  if (speaker_ == nullptr) return;
  speaker_->wire = nullptr;
  std::exchange(speaker_, nullptr)->link.Abort();
}

}  // namespace hotkv::cluster
