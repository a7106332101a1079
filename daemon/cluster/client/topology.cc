#include "daemon/cluster/client/topology.h"

#include <algorithm>
#include <set>
#include <utility>

#include "limiter/numbers.h"
#include "limiter/partition.h"
#include "limiter/text.h"

namespace hotkv::cluster {
namespace {

constexpr uint64_t kCalmLookMs = 500;
constexpr uint64_t kUrgentLookMs = 100;

// A node that does not know its own name gives none, or a question mark.
ServerAddress AddressFrom(const Node& teller, std::string_view host, int64_t port) {
  return {host.empty() || host == "?" ? teller.address.host : std::string(host), static_cast<int>(port)};
}

}  // namespace

Topology::Topology(Means means) : means_(std::move(means)), guides_(means_.access.seeds) {}

void Topology::Upkeep(uint64_t now_ms, bool may_forget) {
  if (now_ms - looked_ms_ < kUrgentLookMs) return;
  const bool troubled = !FindTrouble().empty();
  if (!troubled && !look_soon_ && now_ms - looked_ms_ < kCalmLookMs) return;
  looked_ms_ = now_ms;
  look_soon_ = false;
  if (!looking_ && !settled_) {
    // A guide that is cut off from the others goes on telling of the old primary.
    if (troubled) ++guide_;
    Look();
  }
  for (Node* primary : primaries_) Probe(*primary);
  if (!may_forget) return;
  std::erase_if(nodes_, [this](const auto& entry) {
    const Node& node = *entry.second;
    return node.quick.idle() && node.slow.idle() && std::ranges::count(guides_, node.address) == 0 &&
           std::ranges::count(primaries_, &node) == 0;
  });
}

Node* Topology::FindRedirection(const Node& from, std::string_view error) {
  const std::string_view place = error.substr(error.rfind(' ') + 1);
  const size_t colon = place.rfind(':');
  const std::optional<int64_t> port = ParseInteger(place.substr(colon + 1));
  if (colon == std::string_view::npos || !port) return nullptr;
  return &NodeAt(AddressFrom(from, place.substr(0, colon), *port));
}

void Topology::Move(uint16_t slot, Node& to) {
  if (!clustered()) owners_.assign(kSlots, OwnerOf(0));
  if (std::exchange(owners_[slot], &to) == &to) return;
  if (std::ranges::count(primaries_, &to) == 0) primaries_.push_back(&to);
  look_soon_ = true;
}

std::string Topology::FindTrouble() const {
  for (const Node* primary : primaries_) {
    if (std::string trouble = primary->FindTrouble(); !trouble.empty()) return trouble;
  }
  return primaries_.empty() ? failure_ : "";
}

Node& Topology::NodeAt(const ServerAddress& address) {
  const Access& access = means_.access;
  std::unique_ptr<Node>& node = nodes_[address];
  if (!node)
    node = means_.make_node(address, !access.sentinel.empty() && std::ranges::count(access.seeds, address) > 0);
  return *node;
}

void Topology::Ask(Node& node, std::string request, std::function<void(const ReplyValue&)> take) {
  auto errand = std::make_shared<Errand>(Errand{.request = std::move(request), .repeatable = true});
  errand->on_done = [take = std::move(take)](const Errand& done) { take(ReplyValue::Of(done.reply)); };
  means_.send(node, std::move(errand));
}

void Topology::Look() {
  Node& guide = NodeAt(guides_[guide_ % guides_.size()]);
  const std::string& name = means_.access.sentinel;
  std::string request =
      name.empty() ? EncodeCommand({"CLUSTER", "SLOTS"}) : EncodeCommand({"SENTINEL", "get-master-addr-by-name", name});
  looking_ = true;
  Ask(guide, std::move(request), [this, &guide, &name](const ReplyValue& reply) {
    looking_ = false;
    failure_ = guide.quick.failure();
    if (reply.is_error() && !reply.text.starts_with("ERR") && !reply.text.starts_with("NOPERM")) {
      if (!primaries_.empty()) ++guide_;
      return;
    }
    const bool is_first = primaries_.empty();
    name.empty() ? TakeSlots(guide, reply) : TakePrimary(guide, reply);
    ListPrimaries();
    for (Node* primary : is_first ? primaries_ : std::vector<Node*>()) Probe(*primary);
  });
}

void Topology::TakeSlots(Node& guide, const ReplyValue& reply) {
  const Access& access = means_.access;
  if (reply.items.empty() && clustered()) return;
  if (reply.items.empty()) {
    const std::string server = guide.address.Show();
    if (reply.text.starts_with("NOPERM") && access.needs_module) return means_.refuse(server + " says: " + reply.text);
    // Two servers that know nothing of each other would each allow the whole limit.
    if (reply.is_error() && access.seeds.size() > 1) {
      return means_.refuse(server + " is no node of a cluster: give only one URL, or those of Sentinels");
    }
    owners_ = {&guide};
    settled_ = reply.is_error();
    return;
  }
  owners_.assign(kSlots, nullptr);
  std::set<ServerAddress> others;
  for (const ReplyValue& range : reply.items) {
    const auto address_at = [&](size_t at) { return AddressFrom(guide, range[at][0].text, range[at][1].number); };
    const auto slot = [](int64_t number) { return std::clamp<int64_t>(number, 0, kSlots); };
    const int64_t first = slot(range[0].number);
    std::fill(owners_.begin() + first, owners_.begin() + std::max(first, slot(range[1].number + 1)),
              &NodeAt(address_at(2)));
    for (size_t at = 2; at < range.items.size(); ++at) others.insert(address_at(at));
  }
  for (const ServerAddress& seed : access.seeds) others.erase(seed);
  guides_ = access.seeds;
  guides_.insert(guides_.end(), others.begin(), others.end());
}

void Topology::TakePrimary(const Node& sentinel, const ReplyValue& reply) {
  const std::optional<int64_t> port = ParseInteger(reply[1].text);
  if (port) {
    owners_ = {&NodeAt(AddressFrom(sentinel, reply[0].text, *port))};
    return;
  }
  ++guide_;
  means_.refuse(sentinel.address.Show() + (reply.is_error() ? " does not answer as a Sentinel: " + reply.text
                                                            : " knows no primary " + Quoted(means_.access.sentinel)));
}

void Topology::Probe(Node& node) {
  if (!means_.access.needs_module || std::exchange(node.probing, true)) return;
  Ask(node, EncodeCommand({"INFO", "replication", "persistence", "memory"}), [this, &node](const ReplyValue& reply) {
    node.probing = false;
    if (reply.text.starts_with("NOPERM")) means_.refuse(node.address.Show() + " says: " + reply.text);
    if (reply.is_error()) return;
    node.vitals = Vitals::Of(reply.text);
    // Its name may by now stand for the new primary.
    if (node.vitals.is_replica && settled_) {
      const std::string trouble = node.FindTrouble();
      for (Wire* wire : {&node.quick, &node.slow}) wire->Close(trouble);
    }
  });
}

void Topology::ListPrimaries() {
  primaries_.clear();
  const Node* previous = nullptr;
  for (Node* owner : owners_) {
    if (std::exchange(previous, owner) == owner || owner == nullptr) continue;
    if (std::ranges::count(primaries_, owner) == 0) primaries_.push_back(owner);
  }
}

}  // namespace hotkv::cluster
