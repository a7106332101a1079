#include "daemon/config/toml_file.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "daemon/config/table_reader.h"
#include "storage/file.h"

namespace hotkv {
namespace {

constexpr int kMaxNesting = 16;

// The position just after the string that opens at `start`.
size_t EndOfString(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const bool multiline = text.substr(start).starts_with(triple);
  for (size_t at = start + (multiline ? triple.size() : 1); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (multiline && text.substr(at).starts_with(triple)) {
      // Its text may end in quotes of its own.
      return text.find_first_not_of(quote, at);
    } else if (!multiline && (text[at] == quote || text[at] == '\n')) {
      return at + 1;
    }
  }
  return text.size();
}

// The library recurses once for each level of a document, and puts no limit on the parts of a key, so this runs first.
// Each point, bracket and brace outside strings and comments is a level. It need only agree with the library up to the
// first syntax error, where the library stops.
std::optional<size_t> FindTooDeepNesting(std::string_view text) {
  // The depth just inside each bracket or brace that is open.
  std::vector<int> open;
  int depth = 0;
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '"' || c == '\'' || c == '#') {
      at = c == '#' ? text.find('\n', at) : EndOfString(text, at);
      continue;
    }
    if (c == '.') {
      ++depth;
    } else if (c == '[' || c == '{') {
      open.push_back(++depth);
    } else if ((c == ']' || c == '}') && !open.empty()) {
      open.pop_back();
    } else if (c == ',' || c == '\n') {
      depth = open.empty() ? 0 : open.back();
    }
    if (depth > kMaxNesting) return at;
    ++at;
  }
  return std::nullopt;
}

std::string ExplainSyntaxError(const toml::parse_error& error, const std::string& text) {
  std::istringstream lines(text);
  std::string line;
  for (toml::source_index number = 0; number < error.source().begin.line; ++number) std::getline(lines, line);
  const std::string description(error.description());
  if (description.find("utf-8") != std::string::npos) return "not UTF-8 text, here or soon after: save it as UTF-8";
  if (line.find('\r') < line.size() - 1) return "a line ends in CR alone: save the file with LF or CRLF line ends";
  if (description.find("u00A0") != std::string::npos) return "a no-break space, as web pages have: type a plain space";
  // The library's message quotes what it stumbled over.
  if (absl::AsciiStrToLower(line).find("password") != std::string::npos) {
    return "not valid TOML (no details, since the line may hold a password)";
  }
  const size_t equals = line.find('=');
  const bool lacks_quotes = equals != std::string::npos && error.source().begin.column > equals + 1 &&
                            line.find_first_of("\"'") == std::string::npos &&
                            description.find("redefine") == std::string::npos &&
                            description.find("representable") == std::string::npos;
  return description +
         (lacks_quotes ? R"( (all but plain numbers, true and false need straight quotes, as in "1m"))" : "");
}

}  // namespace

toml::table ReadTomlFile(const std::string& file) {
  const absl::StatusOr<std::string> text = ReadSmallFile(file);
  if (!text.ok()) throw ConfigError(std::string(text.status().message()));
  if (text->find('\0') != std::string::npos) {
    throw ConfigError(file + ": not UTF-8 text (it has zero bytes, as UTF-16 does): save it as UTF-8");
  }
  if (const std::optional<size_t> at = FindTooDeepNesting(*text)) {
    const auto line = 1 + std::ranges::count(std::string_view(*text).substr(0, *at), '\n');
    throw ConfigError(fmt::format("{}:{}: nested too deeply: dotted keys, tables and lists may nest {} levels", file,
                                  line, kMaxNesting));
  }
  try {
    return toml::parse(*text, file);
  } catch (const toml::parse_error& error) {
    const toml::source_position where = error.source().begin;
    throw ConfigError(fmt::format("{}:{}:{}: {}", file, where.line, where.column, ExplainSyntaxError(error, *text)));
  }
}

}  // namespace hotkv
