// JSON objects of one line. Numbers keep their digits both ways: a double holds neither a limit of 2^63-1 nor a
// bucket's usage.
#pragma once

#include <absl/status/status.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv::admin {

// A field whose bytes are not UTF-8 has this after its name, and its value in base64.
inline constexpr std::string_view kBase64Suffix = "_base64";

bool IsUtf8(std::string_view bytes);

// Appends to a string. Field names need no escaping.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  JsonWriter& BeginObject();
  JsonWriter& EndObject();
  JsonWriter& BeginArray(std::string_view name);
  JsonWriter& EndArray();
  void EndLine();

  JsonWriter& Bytes(std::string_view name, std::string_view bytes);
  JsonWriter& Integer(std::string_view name, std::integral auto value) { return Literal(name, std::to_string(value)); }
  JsonWriter& Boolean(std::string_view name, bool value) { return Literal(name, value ? "true" : "false"); }
  // `text` is already JSON, such as a number's digits.
  JsonWriter& Literal(std::string_view name, std::string_view text);

 private:
  void Separate();
  JsonWriter& Close(char bracket);

  std::string& out_;
  bool after_value_ = false;
};

// A parsed document is a run of these, each container followed by its contents.
struct JsonValue {
  enum class Kind : uint8_t { kNull, kFalse, kTrue, kUnsigned, kOtherNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  // Of an object's field.
  std::string name;
  uint64_t whole = 0;
  // A string's bytes, or another number as it was written.
  std::string text;
  // How many values this one takes up, with its contents.
  size_t span = 1;
  // For the reader to mark.
  bool used = false;
};

// Keeps its memory from one line to the next.
class JsonParser {
 public:
  // An error gives the column and the cause.
  absl::Status Parse(std::string_view line);
  JsonValue& root() { return values_.front(); }

 private:
  class Events;

  std::vector<JsonValue> values_;
  std::vector<size_t> open_;
};

}  // namespace hotkv::admin
