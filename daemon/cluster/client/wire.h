#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cluster/client/access.h"
#include "daemon/cluster/client/errand.h"
#include "daemon/net/dial.h"
#include "limiter/bytes.h"

namespace hotkv::cluster {

// How long a primary waits for a replica to confirm a change.
inline constexpr std::string_view kReplicaPatienceMs = "1000";

// One connection to one server, which is opened when there is something to send. Errands are pipelined on it.
class Wire {
 public:
  // It gets each errand back, once, unless that is done by then.
  class Owner {
   public:
    virtual void OnReply(Node& from, const ErrandPtr& errand) = 0;
    virtual void OnLost(Node& from, const ErrandPtr& errand, const std::string& cause) = 0;
    // Trying again will not help until someone mends a setting.
    virtual void OnRefused(const std::string& cause) = 0;

   protected:
    ~Owner() = default;
  };
  struct Setup {
    Owner& owner;
    Loop& loop;
    Hub& hub;
    const Access& access;
    const Greeting& greeting;
    Node& node;
    ServerAddress address;
    // It is closed if it owes replies and is silent for this long.
    uint64_t patience_ms;
  };

  explicit Wire(Setup setup) : setup_(std::move(setup)) {}
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire();

  void Send(ErrandPtr errand, bool asking, bool awaits_replica);
  void Upkeep();
  // `cause` is a whole sentence.
  void Close(std::string cause);

  void VisitErrands(const std::function<void(const ErrandPtr&)>& visit) const;
  bool idle() const { return entries_.empty(); }
  // Why the last connection ended, until a new one is up.
  const std::string& failure() const { return failure_; }

 private:
  class Speaker;
  struct Entry {
    ErrandPtr errand;
    // The replies that are still owed: to ASKING, to the errand's commands, and to WAIT.
    bool asking;
    uint32_t commands;
    bool awaits_replica;
    bool has_error = false;
  };

  void Connect();
  void Write(const Entry& entry);
  void Take(std::string_view reply);
  void TakeGreeting(std::string_view reply);
  void Refuse(const std::string& objection);
  void Detach();
  std::string About(std::string_view rest) const { return setup_.address.Show() + " " + std::string(rest); }

  Setup setup_;
  std::optional<Dial> dial_;
  Speaker* speaker_ = nullptr;
  size_t greeting_replies_ = 0;
  // The greeting is over. Then all entries are written, and otherwise none.
  bool up_ = false;
  std::deque<Entry> entries_;
  ByteBuffer output_;
  uint64_t heard_ms_ = 0;
  uint64_t next_dial_ms_ = 0;
  std::string failure_;
};

}  // namespace hotkv::cluster
