#include "limiter/base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <numeric>

namespace hotkv {

namespace {

// Not absl::CHexEscape: the Valkey module has its own operator new, and cannot free a string made by a shared library.
std::string Escaped(std::string_view bytes, std::string_view also_in_hex = "") {
  constexpr std::string_view kSpecial = "\n\r\t\"'\\";
  constexpr std::string_view kLetters = "nrt\"'\\";
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  bool in_hex = false;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    const size_t special = kSpecial.find(c);
    // A digit straight after \xNN would read as part of it.
    const bool unsafe = !absl::ascii_isprint(byte) || also_in_hex.find(c) != std::string_view::npos;
    in_hex = special == std::string_view::npos && (unsafe || (in_hex && absl::ascii_isxdigit(byte)));
    if (in_hex) {
      text += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    } else if (special != std::string_view::npos) {
      text += {'\\', kLetters[special]};
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string Quoted(std::string_view bytes) {
  constexpr size_t kShownBytes = 128;
  return "'" + Escaped(bytes.substr(0, kShownBytes)) + (bytes.size() > kShownBytes ? "...'" : "'");
}

std::string CommandWord(std::string_view bytes) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("-_.:/@,+=").find(c) != std::string_view::npos;
  };
  if (!bytes.empty() && std::ranges::all_of(bytes, is_plain)) return std::string(bytes);
  // Keys come from strangers, and a line that is pasted into a shell by mistake must not run what they wrote.
  constexpr std::string_view kExpandedByShell = "$`!";
  return '"' + Escaped(bytes, kExpandedByShell) + '"';
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

size_t EditDistance(std::string_view from, std::string_view to, size_t enough) {
  const auto lower = [](char c) { return absl::ascii_tolower(static_cast<unsigned char>(c)); };
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (lower(c) == lower(to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
    if (std::ranges::min(row) >= enough) return enough;
  }
  return row.back();
}

std::string_view Trimmed(std::string_view text) {
  const absl::string_view rest = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {rest.data(), rest.size()};
}

std::string_view WithoutPastedBlanks(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text = Trimmed(text);
    for (const std::string_view blank : {"\u00A0", "\u200B", "\uFEFF"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\uFEFF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::vector<std::string_view> SplitAtCommas(std::string_view text) {
  std::vector<std::string_view> items;
  for (const absl::string_view item : absl::StrSplit(absl::string_view(text.data(), text.size()), ',')) {
    items.push_back(Trimmed({item.data(), item.size()}));
  }
  return items;
}

}  // namespace hotkv
