#include "daemon/rules/descriptors.h"

#include <fmt/format.h>

#include "daemon/rules/ip_address.h"
#include "daemon/rules/keys.h"
#include "limiter/policy/policy.h"

namespace hotkv::rules {
namespace {

// Debian 12's Abseil has a string_view of its own.
absl::string_view ForLookUp(std::string_view text) { return {text.data(), text.size()}; }

std::optional<IpNetwork> NetworkIn(std::string_view value) {
  return value.find('/') != std::string_view::npos ? IpNetwork::Parse(value) : std::nullopt;
}

// ::/0 covers the mapped form of IPv4 too, but whoever writes it means IPv6.
std::string NameNetwork(std::string_view key, const IpAddress& address, int bits) {
  const IpAddress base = address.FirstBits(bits);
  std::string name = {static_cast<char>(bits), address.is_v4() ? '4' : '6'};
  return name.append(base.bytes.begin(), base.bytes.end()).append(key);
}

}  // namespace

bool DescriptorNode::IsRange(std::string_view key, std::string_view value) {
  return key.find('*') != std::string_view::npos || value.find('*') != std::string_view::npos || NetworkIn(value);
}

DescriptorNode* DescriptorNode::AddChild(std::string_view key, std::string_view value, bool shared) {
  if (!children_) children_ = std::make_unique<Children>();
  const std::string label = std::string(key) + (value.empty() ? "" : "_") + std::string(value);
  const auto [place, added] = children_->by_label.try_emplace(label, std::make_unique<DescriptorNode>());
  if (!added) return nullptr;
  DescriptorNode* child = place->second.get();
  child->value_ = value;
  child->counts_values_apart_ = IsRange(key, value) ? !shared : value.empty();
  if (const std::optional<IpNetwork> network = NetworkIn(value)) {
    children_->networks.try_emplace(NameNetwork(key, network->base, network->prefix_bits), child);
    children_->network_bits.insert(network->prefix_bits);
  } else if (const size_t star = label.find('*'); star != std::string::npos) {
    children_->wildcards[label.substr(0, star)].push_back({Pattern(label), children_->by_label.size(), child});
    children_->prefix_lengths.insert(star);
  }
  return child;
}

DescriptorMatch DescriptorNode::Match(std::span<const DescriptorEntry> entries, std::string& scratch) const {
  DescriptorMatch match;
  const DescriptorNode* node = this;
  for (const DescriptorEntry& entry : entries) {
    node = node->children_ ? node->FindChild(entry, scratch) : nullptr;
    if (node == nullptr) return match;
    match.values.push_back(node->counts_values_apart_ ? entry.value : node->value_);
    if (node->counts_values_apart_) match.open_values.push_back(entry.value);
  }
  if (match.open_values.empty()) match.open_values.emplace_back(node->value_);
  if (node->limit) match.limit = &*node->limit;
  return match;
}

const DescriptorNode* DescriptorNode::FindChild(const DescriptorEntry& entry, std::string& scratch) const {
  const auto& by_label = children_->by_label;
  const std::string& label = scratch.assign(entry.key).append("_").append(entry.value);
  if (const auto exact = by_label.find(label); exact != by_label.end()) return exact->second.get();
  if (const DescriptorNode* network = children_->networks.empty() ? nullptr : FindNetwork(entry)) return network;
  if (const DescriptorNode* wildcard = FindWildcard(label)) return wildcard;
  const auto any_value = by_label.find(ForLookUp(entry.key));
  return any_value != by_label.end() ? any_value->second.get() : nullptr;
}

// The value may itself be a network, as that of masked_remote_address is.
const DescriptorNode* DescriptorNode::FindNetwork(const DescriptorEntry& entry) const {
  const std::optional<IpNetwork> asked = IpNetwork::Parse(entry.value);
  if (!asked) return nullptr;
  for (const int bits : children_->network_bits) {
    if (bits > asked->prefix_bits) continue;
    const auto found = children_->networks.find(NameNetwork(entry.key, asked->base, bits));
    if (found != children_->networks.end()) return found->second;
  }
  return nullptr;
}

const DescriptorNode* DescriptorNode::FindWildcard(std::string_view label) const {
  const Wildcard* first = nullptr;
  for (const size_t length : children_->prefix_lengths) {
    if (length > label.size()) break;
    const auto found = children_->wildcards.find(ForLookUp(label.substr(0, length)));
    if (found == children_->wildcards.end()) continue;
    for (const Wildcard& wildcard : found->second) {
      if (first != nullptr && first->place < wildcard.place) break;
      if (wildcard.pattern.Matches(label)) first = &wildcard;
    }
  }
  return first != nullptr ? first->node : nullptr;
}

std::string NameEnvoyLimiter(std::string_view path) {
  constexpr size_t kDigits = 16;
  std::string name = std::string(kEnvoyLimiterMark).append(path);
  if (name.size() <= kMaxNameBytes) return name;
  KeyRoom room;
  const std::string_view digits = DigestKey(name, room).substr(kDigestMark.size(), kDigits);
  return name.substr(0, kMaxNameBytes - kDigits - 1) + "~" + std::string(digits);
}

std::string NameEnvoyLimiter(std::string_view path, const TimeUnit& unit) {
  return NameEnvoyLimiter(fmt::format("{}:per_{}", path, unit.name));
}

}  // namespace hotkv::rules
