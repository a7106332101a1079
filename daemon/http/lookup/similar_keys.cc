#include "daemon/http/lookup/similar_keys.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "daemon/rules/keys.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

// The byte of a \xNN at the start of the text.
std::optional<char> LeadingHexEscape(std::string_view text) {
  if (text.size() < 4 || !text.starts_with("\\x")) return std::nullopt;
  uint8_t byte = 0;
  const char* const end = text.data() + 4;
  return std::from_chars(end - 2, end, byte, 16).ptr == end ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

// Undoes Readable, and also Quoted and CommandWord, in which errors and the audit trail show a key.
std::string WithoutEscapes(std::string_view text) {
  constexpr std::string_view kLetters = "nrt\"'\\";
  constexpr std::string_view kBytes = "\n\r\t\"'\\";
  if (text.size() >= 2 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'')) {
    text = text.substr(1, text.size() - 2);
  }
  std::string bytes;
  while (!text.empty()) {
    const size_t letter = text.size() >= 2 && text[0] == '\\' ? kLetters.find(text[1]) : std::string_view::npos;
    if (const std::optional<char> byte = LeadingHexEscape(text)) {
      bytes += *byte;
      text.remove_prefix(4);
    } else if (letter != std::string_view::npos) {
      bytes += kBytes[letter];
      text.remove_prefix(2);
    } else {
      bytes += text[0];
      text.remove_prefix(1);
    }
  }
  return bytes;
}

}  // namespace

std::vector<Spelling> SpellingsOf(std::string_view typed, const Site::Gates& gates) {
  const std::string_view text = WithoutPastedBlanks(typed);
  std::vector<Spelling> spellings = {{std::string(text)}};
  const auto add = [&spellings](std::string_view key, std::string_view difference) {
    if (std::ranges::count(spellings, key, &Spelling::key) == 0) spellings.push_back({std::string(key), difference});
  };
  add(WithoutEscapes(text), "What you typed is how that key is shown, with escapes or quotes.");
  if (const std::optional<IpAddress> address = IpAddress::Parse(text.substr(0, text.find('/')))) {
    constexpr std::string_view kGrouped = "A gate counts the address under that key.";
    rules::KeyRoom room;
    add(rules::AddressKey(*address, AddressGrouping(), room), kGrouped);
    for (const auto& [name, gate] : gates) add(rules::AddressKey(*address, gate.declared().grouping, room), kGrouped);
  }
  return spellings;
}

SimilarKeys::SimilarKeys(std::string_view typed, const Exchange& exchange)
    : typed_(typed), spellings_(SpellingsOf(typed, exchange.site.gates())), exchange_(exchange) {}

Progress SimilarKeys::Search(Limiter& limiter, uint64_t hash) {
  // Comparing a key's text takes far less than weighing it.
  constexpr size_t kComparisonsPerWork = 8;
  Progress progress = {.work = WorkOfLookUp(exchange_)};
  if (hash == 0) {
    for (const Spelling& spelling : spellings_) Consider(limiter, spelling.key);
    for (const DeniedKey& denied : exchange_.query.Top(limiter, TopDenied::kCandidates, exchange_.operation())) {
      Consider(limiter, denied.key);
      progress.work += 1 + (denied.key.size() / 512);
    }
  }
  size_t compared = 0;
  uint64_t last_hash = kLastHash;
  const auto search = [&](const auto& table) {
    last_hash = std::min(last_hash, table.ShardEnd(hash));
    // One table's shard may span several of another's, and is searched where it starts.
    if (hash != 0 && table.ShardEnd(hash - 1) >= hash) return;
    table.VisitShard(hash, [&](const auto& entry) {
      Consider(limiter, entry.key.view());
      ++compared;
    });
  };
  search(limiter.keys());
  search(limiter.limits().plans().assignments());
  search(limiter.limits().overrides().index());
  progress.next_hash = last_hash + 1;
  progress.work += compared * (1 + (typed_.size() / 64)) / kComparisonsPerWork;
  return progress;
}

void SimilarKeys::Consider(Limiter& limiter, std::string_view key) {
  constexpr size_t kMostFound = 10;
  // Most keys are told apart by their length, without a look at their bytes.
  constexpr size_t kMostBlanks = 4;
  for (const auto& [meant, difference] : spellings_) {
    if (key.size() < meant.size() || key.size() > meant.size() + kMostBlanks) continue;
    if (key != meant && !EqualsIgnoringCase(Trimmed(key), meant)) continue;
    if (key == typed_ || found_.size() >= kMostFound) return;
    const std::optional<Diagnosis> diagnosis = exchange_.query.Diagnose(limiter, key, {}, exchange_.operation());
    if (!diagnosis || !diagnosis->recorded) return;
    const std::string_view slip =
        Trimmed(key) == meant ? "It differs by blanks at the start or the end." : "It differs in letter case.";
    found_.emplace(key, difference.empty() ? slip : difference);
    return;
  }
}

}  // namespace hotkv::http
