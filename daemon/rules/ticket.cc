#include "daemon/rules/ticket.h"

#include <absl/strings/escaping.h>
#include <openssl/rand.h>

#include <array>
#include <charconv>
#include <stdexcept>

#include "limiter/base/text.h"
#include "limiter/requests/tickets.h"

namespace hotkv::rules {
namespace {

constexpr uint64_t kTicketVersion = 1;
constexpr int kLastStatus = 999;

// Without it, a ticket that was cut short or garbled could finish some of its parts.
std::array<char, sizeof(uint64_t)> ChecksumOf(std::string_view bytes) {
  return std::bit_cast<std::array<char, sizeof(uint64_t)>>(HashKey(bytes, kTicketVersion).hash);
}

// False if it is not sound.
bool ReadTicketPart(ByteReader& in, GateTicket& ticket) {
  GateTicket::Part part = {.limiter = in.Sized(), .key = in.Sized()};
  if (part.key.empty() && !ticket.parts.empty()) part.key = ticket.parts.back().key;
  const int64_t flags = in.AtMost(3);
  part.terms.reported_cost = (flags & 1) != 0;
  part.in_stand_in = (flags & 2) != 0;
  while (const int64_t status = in.AtMost(kLastStatus)) part.terms.refund.push_back(static_cast<uint16_t>(status));
  const auto is_same = [&part](const GateTicket::Part& of) { return of.limiter == part.limiter && of.key == part.key; };
  if (part.key.empty() || part.key.size() > kMaxKeyBytes || std::ranges::any_of(ticket.parts, is_same)) return false;
  ticket.parts.push_back(std::move(part));
  return true;
}

std::string_view TakeLastWord(std::string_view& line) {
  line = Trimmed(line);
  const size_t begin = line.find_last_of(" \t\n\v\f\r") + 1;
  const std::string_view word = line.substr(begin);
  line = line.substr(0, begin);
  return word;
}

std::optional<int64_t> ParseCount(std::string_view word) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  return error == std::errc() && end == word.end() && count >= 0 ? std::optional(count) : std::nullopt;
}

}  // namespace

IdHash GateTicket::NewId() {
  // A call for each would take longer than the check.
  thread_local std::array<IdHash, 256> ids;
  thread_local size_t left = 0;
  if (left == 0) {
    if (RAND_bytes(reinterpret_cast<unsigned char*>(ids.data()), sizeof ids) != 1)
      throw std::runtime_error("OpenSSL has no random bytes");
    left = ids.size();
  }
  return ids.at(--left);
}

void GateTicket::Write(std::string& text) const {
  thread_local ByteBuffer out;
  out.Clear();
  out.AppendVarint(kTicketVersion);
  out.Append(id.view());
  out.AppendVarint(static_cast<uint64_t>(ttl_ms));
  out.AppendSized(gate);
  out.AppendVarint(parts.size());
  std::string_view last_key;
  for (const Part& part : parts) {
    out.AppendSized(part.limiter);
    out.AppendSized(std::exchange(last_key, part.key) == part.key ? "" : part.key);
    out.AppendVarint((part.terms.reported_cost ? 1 : 0) + (part.in_stand_in ? 2 : 0));
    for (const uint16_t status : part.terms.refund) out.AppendVarint(status);
    out.AppendVarint(0);
  }
  // So that every bit of the last character counts.
  while ((out.size() + sizeof(uint64_t)) % 3 != 0) out.AppendVarint(0);
  const auto checksum = ChecksumOf(out.view());
  out.Append({checksum.data(), checksum.size()});
  const std::string_view bytes = out.view();
  absl::WebSafeBase64Escape({bytes.data(), bytes.size()}, &text);
}

std::optional<GateTicket> GateTicket::Read(std::string_view text, std::string& room) {
  if (!absl::WebSafeBase64Unescape({text.data(), text.size()}, &room) || room.size() < 2 * IdHash::kBytes)
    return std::nullopt;
  const std::string_view bytes(room.data(), room.size() - sizeof(uint64_t));
  ByteReader in(bytes);
  if (!std::ranges::equal(ChecksumOf(bytes), std::string_view(room).substr(bytes.size())) ||
      in.Varint() != kTicketVersion) {
    return std::nullopt;
  }
  GateTicket ticket = {.id = IdHash(in.Bytes(IdHash::kBytes)), .ttl_ms = in.AtMost(kMaxWindowMs), .gate = in.Sized()};
  for (int64_t count = in.AtMost(kMaxParts); count > 0; --count) {
    if (!ReadTicketPart(in, ticket)) return std::nullopt;
  }
  return in.ok() && !ticket.parts.empty() ? std::optional(std::move(ticket)) : std::nullopt;
}

std::optional<Report> Report::OfLogLine(std::string_view line) {
  // Some senders end a datagram as a C string.
  line = line.substr(0, line.find_last_not_of('\0') + 1);
  const std::string_view cost = TakeLastWord(line);
  const std::string_view status = TakeLastWord(line);
  const std::string_view ticket = TakeLastWord(line);
  if (ticket == "-") return Report();
  // HAProxy has -1 for a request that got no response.
  const int64_t code = status == "-" || status == "-1" ? 0 : ParseCount(status).value_or(kLastStatus + 1);
  if (ticket.empty() || code > kLastStatus || (cost != "-" && !ParseCount(cost))) return std::nullopt;
  return Report{std::string(ticket), static_cast<int>(code), ParseCount(cost)};
}

int64_t Report::UnitsUnder(const ReportTerms& terms) const {
  if (cancels || (status >= 100 && terms.Refunds(status))) return 0;
  return terms.reported_cost ? cost.value_or(kAsCharged) : kAsCharged;
}

}  // namespace hotkv::rules
