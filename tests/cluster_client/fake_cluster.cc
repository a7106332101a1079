#include "tests/cluster_client/fake_cluster.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

namespace hotkv::cluster {
namespace {

std::string Bulk(std::string_view text) { return fmt::format("${}\r\n{}\r\n", text.size(), text); }

}  // namespace

class FakeCluster::Plug final : public Transport::Socket {
 public:
  Plug(FakeCluster& cluster, Pipe& pipe) : cluster_(cluster), pipe_(pipe) {}
  ~Plug() override { pipe_.receiver = nullptr; }

  void Write(std::string_view bytes) override {
    pipe_.in_transit += bytes;
    EXPECT_LE(pipe_.in_transit.size(), 2 * Connection::kMostWindowBytes);
    const size_t at = bytes.find("*3\r\n$6\r\nCHARGE");
    if (at == std::string_view::npos) return;
    Charge& charge = cluster_.ChargeIn(ReplyValue::Of(bytes.substr(at)));
    ++charge.times_sent;
    EXPECT_FALSE(charge.done_ms) << "a charge is sent after it has failed";
    EXPECT_LT(cluster_.now_ms_, charge.request.lock()->deadline_ms) << "a charge is sent after its deadline";
  }

 private:
  FakeCluster& cluster_;
  Pipe& pipe_;
};

class FakeCluster::Network final : public Transport {
 public:
  explicit Network(FakeCluster& cluster) : cluster_(cluster) {}

  uint64_t NowMs() const override { return cluster_.now_ms_; }
  std::unique_ptr<Socket> Connect(const ServerAddress& address, const std::string& /*hostname*/,
                                  Receiver& receiver) override {
    const auto server = static_cast<size_t>(address.host.back() - '0');
    cluster_.pipes_.push_back({server, &receiver, NowMs() + cluster_.servers.at(server).dial_ms});
    return std::make_unique<Plug>(cluster_, cluster_.pipes_.back());
  }
  bool Flush() override { return false; }

 private:
  FakeCluster& cluster_;
};

std::unique_ptr<Transport> FakeCluster::OpenTransport() { return std::make_unique<Network>(*this); }

FakeCluster::FakeCluster() {
  client_.emplace(OpenTransport(), access());
  Run(20);
  EXPECT_EQ(client_->topology().primaries().size(), kServers);
}

const FakeCluster::Charge& FakeCluster::Send(const Order& order) {
  std::string text = EncodeCommand({"CHARGE", std::to_string(charges_.size()), std::string(order.padding, ' ')});
  if (order.in_multi) text = EncodeCommand({"MULTI"}) + text + EncodeCommand({"EXEC"});
  Charge& charge = charges_.emplace_back(Charge{order, now_ms_});
  const auto note = [this, &charge](const Request& done) {
    EXPECT_FALSE(std::exchange(charge.done_ms, now_ms_));
    charge.error = done.error();
    charge.unconfirmed = done.unconfirmed;
    if (!charge.error.empty()) return;
    const ReplyValue reply = ReplyValue::Of(done.reply);
    const ReplyValue& own = charge.order.in_multi ? reply[0] : reply;
    EXPECT_EQ(&charges_.at(static_cast<size_t>(own[0].number)), &charge) << "it has got another's reply";
    charge.run = own[1].number;
  };
  held_bytes_ += text.size();
  const RequestPtr request(new Request{.text = std::move(text),
                                       .commands = order.in_multi ? 3U : 1U,
                                       .slot = static_cast<uint16_t>(order.slot * kSlotWidth),
                                       .pace = order.pace,
                                       .repeatable = order.repeatable,
                                       .patience_ms = order.patience_ms,
                                       .on_done = note},
                           [this](const Request* last) {
                             held_bytes_ -= last->text.size();
                             delete last;
                           });
  charge.request = request;
  client_->Send(request);
  wake_ms_ = now_ms_;
  return charge;
}

void FakeCluster::Run(uint64_t ms) {
  for (const uint64_t end_ms = now_ms_ + ms; now_ms_ < end_ms; ++now_ms_) {
    for (Pipe& pipe : pipes_) Carry(pipe);
    std::erase_if(pipes_, [](const Pipe& pipe) {
      return pipe.receiver == nullptr && pipe.in_transit.empty() && pipe.arrived.empty();
    });
    while (wake_ms_ <= now_ms_) wake_ms_ = now_ms_ + client_->Upkeep();
  }
}

void FakeCluster::Disconnect(size_t server) {
  for (Pipe& pipe : pipes_) {
    if (pipe.server != server) continue;
    pipe.in_transit = pipe.arrived = "";
    if (pipe.receiver == nullptr) continue;
    pipe.receiver->Close("the connection was reset");
    wake_ms_ = now_ms_;
  }
}

void FakeCluster::Carry(Pipe& pipe) {
  const Server& server = servers.at(pipe.server);
  if (server.state == Server::State::kDown) Disconnect(pipe.server);
  if (server.state != Server::State::kUp) return;
  if (now_ms_ >= pipe.busy_until_ms) {
    pipe.arrived += pipe.in_transit.substr(0, server.bytes_per_ms);
    pipe.in_transit.erase(0, server.bytes_per_ms);
  }
  std::string_view rest = pipe.arrived;
  for (size_t size = 0; now_ms_ >= pipe.busy_until_ms && (size = MeasureReply(rest).value()) > 0;) {
    std::string reply = Answer(pipe, ReplyValue::Of(rest));
    pipe.replies.emplace_back(std::max(now_ms_, pipe.busy_until_ms) + server.delay_ms, std::move(reply));
    rest.remove_prefix(size);
  }
  pipe.arrived = std::string(rest);
  std::string due;
  for (; !pipe.replies.empty() && pipe.replies.front().first <= now_ms_; pipe.replies.pop_front()) {
    due += pipe.replies.front().second;
  }
  if (due.empty() || pipe.receiver == nullptr) return;
  // The last reply comes in two pieces.
  const size_t taken = pipe.receiver->OnInput(std::string_view(due).substr(0, due.size() - 3));
  if (pipe.receiver != nullptr) pipe.receiver->OnInput(std::string_view(due).substr(taken));
  wake_ms_ = now_ms_;
}

std::string FakeCluster::Answer(Pipe& pipe, const ReplyValue& command) {
  const std::string& name = command[0].text;
  if (name == "CHARGE") return AnswerCharge(pipe, command);
  if (name.starts_with("ratelimit.")) return AnswerForModule(pipe, command);
  if (name == "WAIT") return AnswerWait(pipe);
  if (name == "COMMAND") return "*2\r\n*1\r\n+check\r\n*1\r\n+survey\r\n";
  if (name == "CLUSTER") return DescribeSlots();
  if (name == "INFO") return Bulk("\r\nrole:master\r\nslave0:ip=replica,state=online\r\n");
  if (name == "ASKING") pipe.asking = true;
  if (name == "MULTI") pipe.transaction.emplace();
  if (name != "EXEC") return "+OK\r\n";
  const std::vector<ReplyValue> queued = std::exchange(pipe.transaction, std::nullopt).value();
  const std::string refusal = queued.empty() ? "EXECABORT" : FindRefusal(pipe, ChargeIn(queued[0]));
  pipe.asking = false;
  return refusal.empty() ? "*1\r\n" + RunCharge(pipe, queued[0]) : "-" + refusal + "\r\n";
}

std::string FakeCluster::AnswerCharge(Pipe& pipe, const ReplyValue& command) {
  const std::string refusal = FindRefusal(pipe, ChargeIn(command));
  if (!pipe.transaction) pipe.asking = false;
  if (!refusal.empty()) return "-" + refusal + "\r\n";
  if (!pipe.transaction) return RunCharge(pipe, command);
  pipe.transaction->push_back(command);
  return "+QUEUED\r\n";
}

std::string FakeCluster::AnswerForModule(Pipe& pipe, const ReplyValue& command) {
  if (command.items.size() == 1) return module(pipe.server, command);
  const std::string& name = command[command[0].text.ends_with("request") ? 2 : 1].text;
  const std::string refusal = FindRefusal(pipe, {{SlotOfName(name)}}, SlotOf(name));
  pipe.asking = false;
  return refusal.empty() ? module(pipe.server, command) : "-" + refusal + "\r\n";
}

std::string FakeCluster::AnswerWait(Pipe& pipe) {
  if (!servers.at(pipe.server).replica_confirms) {
    pipe.busy_until_ms = now_ms_ + 1000;
    return ":0\r\n";
  }
  for (Charge* charge : std::exchange(pipe.unreplicated, {})) charge->replicated = true;
  return ":1\r\n";
}

std::string FakeCluster::FindRefusal(const Pipe& pipe, const Charge& charge, std::optional<uint16_t> real_slot) const {
  const Slot& slot = slots.at(charge.order.slot);
  const unsigned moved = charge.order.limiters & slot.moved_limiters;
  const auto redirect = [&](std::string_view kind, size_t to) {
    return fmt::format("{} {} {}:6379", kind, real_slot.value_or(charge.order.slot * kSlotWidth), HostOf(to));
  };
  if (pipe.server != slot.owner && !(pipe.asking && pipe.server == slot.importer)) return redirect("MOVED", slot.owner);
  if (pipe.server == slot.owner && moved == charge.order.limiters) return redirect("ASK", slot.importer.value());
  if (moved != (pipe.server == slot.owner ? 0 : charge.order.limiters)) return "TRYAGAIN some keys have moved";
  const Server& server = servers.at(pipe.server);
  return server.refuses ? server.refuses(charge) : "";
}

std::string FakeCluster::RunCharge(Pipe& pipe, const ReplyValue& command) {
  Charge& charge = ChargeIn(command);
  ++charge.times_run;
  pipe.unreplicated.push_back(&charge);
  return fmt::format("*2\r\n:{}\r\n:{}\r\n", command[1].text, ++runs_);
}

std::string FakeCluster::DescribeSlots() const {
  std::string reply = fmt::format("*{}\r\n", slots.size());
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const size_t owner = slots.at(slot).owner;
    reply += fmt::format("*3\r\n:{}\r\n:{}\r\n*4\r\n{}:6379\r\n+id\r\n*2\r\n+ip\r\n+10.0.0.{}\r\n", slot * kSlotWidth,
                         ((slot + 1) * kSlotWidth) - 1, Bulk(HostOf(owner)), owner);
  }
  return reply;
}

std::string FakeCluster::HostOf(size_t server) const {
  return servers.at(server).is_unnamed ? "?" : fmt::format("10.0.0.{}", server);
}

}  // namespace hotkv::cluster
