#include "tools/admin/format/json.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hotkv::admin {

using nlohmann::json;

bool IsUtf8(std::string_view bytes) {
  // The two handlers agree only on valid UTF-8. The strict one would throw, which takes many times as long.
  const json value = bytes;
  return value.dump(-1, ' ', false, json::error_handler_t::ignore) ==
         value.dump(-1, ' ', false, json::error_handler_t::replace);
}

JsonWriter& JsonWriter::BeginObject() {
  Separate();
  out_ += '{';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::EndObject() { return Close('}'); }

JsonWriter& JsonWriter::BeginArray(std::string_view name) {
  Literal(name, "[");
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::EndArray() { return Close(']'); }

void JsonWriter::EndLine() {
  out_ += '\n';
  after_value_ = false;
}

JsonWriter& JsonWriter::Bytes(std::string_view name, std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    Literal(name, "\"");
    out_.append(bytes) += '"';
    return *this;
  }
  if (IsUtf8(bytes)) return Literal(name, json(bytes).dump());
  return Bytes(std::string(name).append(kBase64Suffix), absl::Base64Escape({bytes.data(), bytes.size()}));
}

JsonWriter& JsonWriter::Literal(std::string_view name, std::string_view text) {
  Separate();
  (out_ += '"').append(name).append("\":").append(text);
  after_value_ = true;
  return *this;
}

void JsonWriter::Separate() {
  if (after_value_) out_ += ',';
}

JsonWriter& JsonWriter::Close(char bracket) {
  out_ += bracket;
  after_value_ = true;
  return *this;
}

class JsonParser::Events final : public json::json_sax_t {
 public:
  explicit Events(JsonParser& parser) : values_(parser.values_), open_(parser.open_) { open_.clear(); }

  bool null() override { return Add(Kind::kNull); }
  bool boolean(bool value) override { return Add(value ? Kind::kTrue : Kind::kFalse); }
  bool number_unsigned(uint64_t value) override {
    Next().whole = value;
    return Add(Kind::kUnsigned);
  }
  bool number_integer(int64_t value) override { return Add(Kind::kOtherNumber, std::to_string(value)); }
  bool number_float(double /*rounded*/, const std::string& text) override { return Add(Kind::kOtherNumber, text); }
  bool string(std::string& text) override { return Add(Kind::kString, text); }
  bool binary(json::binary_t& /*only_in_binary_formats*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(Kind::kObject); }
  bool start_array(size_t /*size*/) override { return Open(Kind::kArray); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(std::string& name) override {
    Next().name = name;
    return true;
  }

  bool parse_error(size_t column, const std::string& /*token*/, const json::exception& error) override {
    // The library puts its own numbering before the cause, and quotes raw input after it.
    const std::string_view message = error.what();
    std::string_view cause = message.substr(0, std::min(message.find("; last read"), message.find(" parsing '")));
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find(' ') + 1);
    error_ = fmt::format("invalid JSON at column {}: {}", column, cause);
    return false;
  }
  const std::string& error() const { return error_; }

 private:
  using Kind = JsonValue::Kind;

  JsonValue& Next() { return count_ < values_.size() ? values_[count_] : values_.emplace_back(); }
  bool Add(Kind kind, std::string_view text = {}) {
    JsonValue& value = Next();
    value.kind = kind;
    value.text = text;
    value.span = 1;
    value.used = false;
    ++count_;
    return true;
  }
  bool Open(Kind kind) {
    open_.push_back(count_);
    return Add(kind);
  }
  bool Close() {
    values_[open_.back()].span = count_ - open_.back();
    open_.pop_back();
    return true;
  }

  std::vector<JsonValue>& values_;
  std::vector<size_t>& open_;
  size_t count_ = 0;
  std::string error_;
};

absl::Status JsonParser::Parse(std::string_view line) {
  // The library would take it for the end of the line.
  if (const size_t zero = line.find('\0'); zero != std::string_view::npos) {
    return absl::DataLossError(fmt::format("invalid JSON at column {}: a zero byte", zero + 1));
  }
  Events events(*this);
  return json::sax_parse(line.begin(), line.end(), &events) ? absl::OkStatus() : absl::DataLossError(events.error());
}

}  // namespace hotkv::admin
