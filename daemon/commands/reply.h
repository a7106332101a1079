#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace hotkv {

// Where a command's reply goes. Array and Map announce how many values, or pairs of values, follow.
class Reply {
 public:
  Reply() = default;
  Reply(const Reply&) = delete;
  Reply& operator=(const Reply&) = delete;
  virtual ~Reply() = default;

  virtual void Status(std::string_view text) = 0;
  // The text starts with its kind, such as ERR.
  virtual void Error(std::string_view text) = 0;
  virtual void Integer(int64_t value) = 0;
  virtual void Bulk(std::string_view bytes) = 0;
  virtual void Null() = 0;
  virtual void Array(size_t count) = 0;
  virtual void Map(size_t count) = 0;
  // A whole array, in one call.
  virtual void Integers(std::span<const int64_t> values) = 0;

  void Ok() { Status("OK"); }
  void Field(std::string_view name, int64_t value) {
    Bulk(name);
    Integer(value);
  }
  void Field(std::string_view name, std::string_view value) {
    Bulk(name);
    Bulk(value);
  }
};

}  // namespace hotkv
