#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/rules/visit.h"
#include "limiter/base/bytes.h"

namespace hotkv::http {

// One request. It keeps its memory from one use to the next, so a connection's later requests allocate nothing.
class Request final : public rules::Headers {
 public:
  struct Field {
    std::string_view name;
    std::string_view value;
  };

  std::string_view method() const { return text_.view().substr(0, method_size_); }
  // Both are as they were sent, with nothing decoded or resolved. The target has the query too.
  std::string_view target() const { return text_.view().substr(method_size_, target_size_); }
  std::string_view path() const;
  // Percent-decoded. The first, if the query has it twice.
  std::optional<std::string> Parameter(std::string_view name) const;
  size_t field_count() const { return fields_.size(); }
  Field field(size_t index) const;
  rules::HeaderValues Find(std::string_view name) const override;
  bool Has(std::string_view name) const { return !Find(name).empty(); }
  // Empty unless the request has exactly one such field: programs disagree on which of two counts.
  std::string_view Only(std::string_view name) const;
  std::string_view body() const { return text_.view().substr(head_size_); }
  size_t memory_bytes() const { return text_.capacity() + (fields_.capacity() * sizeof(Place)); }

  // To be called in this order.
  void Begin(std::string_view method, std::string_view target);
  void AddField(std::string_view name, std::string_view value);
  void AddToBody(std::string_view bytes) { text_.Append(bytes); }

 private:
  struct Place {
    uint32_t begin;
    uint32_t name_size;
    uint32_t value_size;
  };

  // The method, the target, the fields and the body.
  ByteBuffer text_;
  std::vector<Place> fields_;
  size_t method_size_ = 0;
  size_t target_size_ = 0;
  size_t head_size_ = 0;
};

}  // namespace hotkv::http
