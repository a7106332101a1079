#include "tests/support/resp_value.h"

#include <iterator>
#include <sstream>
#include <stdexcept>

namespace hotkv::test {

int64_t RespValue::Integer() const {
  if (type != ':') throw std::runtime_error("not an integer: " + Show());
  return std::stoll(text);
}

const RespValue& RespValue::Field(std::string_view name) const {
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i].text == name) return items[i + 1];
  }
  throw std::runtime_error("no field " + std::string(name) + " in " + Show());
}

std::string RespValue::Show() const {
  if (type == '_') return "nil";
  if (type == '+' || type == '-') return type + text;
  if (type == ':' || type == '$' || type == '=') return text;
  std::string shown;
  for (const RespValue& item : items) shown += (&item == items.data() ? "" : " ") + item.Show();
  return type == '%' ? "{" + shown + "}" : "[" + shown + "]";
}

std::string EncodeRequest(const std::vector<std::string>& words) {
  std::string bytes = "*" + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) bytes += "$" + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  return bytes;
}

std::vector<std::string> SplitWords(std::string_view line) {
  std::istringstream words{std::string(line)};
  return {std::istream_iterator<std::string>(words), {}};
}

std::optional<RespValue> TakeReply(std::string_view& bytes) {
  const size_t line_end = bytes.find("\r\n");
  if (line_end == std::string_view::npos) return std::nullopt;
  RespValue value = {.type = bytes.front(), .text = std::string(bytes.substr(1, line_end - 1))};
  std::string_view rest = bytes.substr(line_end + 2);
  if (std::string_view("+-:_$=*%~").find(value.type) == std::string_view::npos) {
    throw std::runtime_error("not a reply: " + std::string(bytes.substr(0, line_end)));
  }
  if ((value.type == '$' || value.type == '*') && value.text == "-1") value = {};

  if (value.type == '$' || value.type == '=') {
    const size_t size = std::stoul(value.text);
    if (rest.size() < size + 2) return std::nullopt;
    if (rest.substr(size, 2) != "\r\n") throw std::runtime_error("a bulk string runs past its length");
    value.text = rest.substr(0, size);
    rest.remove_prefix(size + 2);
  } else if (value.type == '*' || value.type == '~' || value.type == '%') {
    for (size_t count = std::stoul(value.text) * (value.type == '%' ? 2 : 1); count > 0; --count) {
      std::optional<RespValue> item = TakeReply(rest);
      if (!item) return std::nullopt;
      value.items.push_back(*std::move(item));
    }
  }
  bytes = rest;
  return value;
}

}  // namespace hotkv::test
