// A cluster client with a clock, a network and three servers that exist only in memory.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/cluster/client/client.h"
#include "limiter/partition.h"

namespace hotkv::cluster {

// Server number n is at 10.0.0.n, and at first has slot n. A slot here stands for a third of a cluster's, and has two
// limiters, which are the bits of a mask.
class FakeCluster {
 public:
  static constexpr size_t kServers = 3;
  static constexpr uint64_t kTimeoutMs = 250;

  struct Order {
    uint16_t slot = 0;
    unsigned limiters = 1;
    Request::Pace pace = Request::Pace::kQuick;
    bool repeatable = false;
    bool in_multi = false;
    uint64_t patience_ms = 0;
    size_t padding = 0;
  };
  // What was asked, and what came of it.
  struct Charge {
    bool succeeded() const { return run > 0; }

    Order order;
    uint64_t sent_ms = 0;
    std::weak_ptr<Request> request{};
    int times_sent = 0;
    int times_run = 0;
    bool replicated = false;
    std::optional<uint64_t> done_ms{};
    // Among the runs of all charges, the number of the one whose reply it got.
    int64_t run = 0;
    std::string error{};
    bool unconfirmed = false;
  };
  struct Server {
    enum class State : uint8_t { kUp, kFrozen, kDown };

    State state = State::kUp;
    size_t bytes_per_ms = 1'000'000;
    uint64_t dial_ms = 0;
    uint64_t delay_ms = 0;
    bool replica_confirms = true;
    // As in a cluster that prefers host names, if the server has none.
    bool is_unnamed = false;
    // Gives the error with which it refuses a charge, or none.
    std::function<std::string(const Charge&)> refuses{};
  };
  struct Slot {
    size_t owner = 0;
    std::optional<size_t> importer{};
    unsigned moved_limiters = 0;
  };

  // Returns once the client knows the primaries.
  FakeCluster();

  // For another client of the same servers.
  std::unique_ptr<Transport> OpenTransport();
  static Access access() { return {.seeds = {{"10.0.0.0"}}, .timeout_ms = kTimeoutMs}; }
  static uint16_t SlotOfName(std::string_view name) { return SlotOf(name) / kSlotWidth; }

  const Charge& Send(const Order& order);
  void Run(uint64_t ms);
  // Resets the connections to it, with all that is on its way.
  void Disconnect(size_t server);

  uint64_t now_ms() const { return now_ms_; }
  const Client& client() const { return *client_; }
  const std::deque<Charge>& charges() const { return charges_; }
  // The bytes of requests that are still in memory, whoever holds them.
  size_t held_bytes() const { return held_bytes_; }

  std::array<Server, kServers> servers;
  std::array<Slot, kServers> slots = {{{0}, {1}, {2}}};
  // Gives the reply to a command of the module that this server has taken.
  std::function<std::string(size_t server, const ReplyValue& command)> module;

 private:
  static constexpr uint16_t kSlotWidth = (kSlots / kServers) + 1;

  class Network;
  class Plug;
  // Like a kernel, it delivers what was written even after the client has closed it.
  struct Pipe {
    size_t server;
    Transport::Receiver* receiver;
    // The server reads nothing before this: it is being dialled, or is in a WAIT.
    uint64_t busy_until_ms;
    std::string in_transit{};
    std::string arrived{};
    std::deque<std::pair<uint64_t, std::string>> replies{};
    bool asking = false;
    std::optional<std::vector<ReplyValue>> transaction{};
    std::vector<Charge*> unreplicated{};
  };

  void Carry(Pipe& pipe);
  std::string Answer(Pipe& pipe, const ReplyValue& command);
  std::string AnswerCharge(Pipe& pipe, const ReplyValue& command);
  std::string AnswerForModule(Pipe& pipe, const ReplyValue& command);
  std::string AnswerWait(Pipe& pipe);
  std::string FindRefusal(const Pipe& pipe, const Charge& charge, std::optional<uint16_t> real_slot = {}) const;
  std::string RunCharge(Pipe& pipe, const ReplyValue& command);
  std::string DescribeSlots() const;
  std::string HostOf(size_t server) const;
  Charge& ChargeIn(const ReplyValue& command) { return charges_.at(std::stoul(command[1].text)); }

  uint64_t now_ms_ = 1'000'000;
  // The client is left alone for as long as it asks, unless something happens.
  uint64_t wake_ms_ = 0;
  int64_t runs_ = 0;
  size_t held_bytes_ = 0;
  std::deque<Charge> charges_;
  std::list<Pipe> pipes_;
  std::optional<Client> client_;
};

}  // namespace hotkv::cluster
