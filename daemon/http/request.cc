#include "daemon/http/request.h"

#include <algorithm>

#include "daemon/rules/path_forms.h"
#include "daemon/rules/percent.h"
#include "limiter/base/text.h"

namespace hotkv::http {

// A server has to take the absolute form too: http://host/path.
std::string_view Request::path() const { return rules::PathOf(target()); }

std::optional<std::string> Request::Parameter(std::string_view name) const {
  std::string_view rest = target().substr(std::min(target().find('?'), target_size_));
  while (!rest.empty()) {
    rest.remove_prefix(1);
    const std::string_view pair = rest.substr(0, rest.find('&'));
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('=')) {
      return rules::QueryDecoded(pair.substr(name.size() + 1));
    }
    rest.remove_prefix(pair.size());
  }
  return std::nullopt;
}

Request::Field Request::field(size_t index) const {
  const Place& place = fields_[index];
  const char* name = text_.view().data() + place.begin;
  return {{name, place.name_size}, {name + place.name_size, place.value_size}};
}

rules::HeaderValues Request::Find(std::string_view name) const {
  rules::HeaderValues values;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (fields_[i].name_size != name.size()) continue;
    // Many names differ only at their ends, and proxies keep to the usual letter case.
    const Field one = field(i);
    if (!name.empty() && (one.name.back() | 0x20) != (name.back() | 0x20)) continue;
    if (SameBytes(one.name, name) || EqualsIgnoringCase(one.name, name)) values.push_back(one.value);
  }
  return values;
}

std::string_view Request::Only(std::string_view name) const {
  const rules::HeaderValues values = Find(name);
  return values.size() == 1 ? values.front() : "";
}

void Request::Begin(std::string_view method, std::string_view target) {
  text_.Clear();
  fields_.clear();
  text_.Append(method);
  text_.Append(target);
  method_size_ = method.size();
  target_size_ = target.size();
  head_size_ = text_.size();
}

void Request::AddField(std::string_view name, std::string_view value) {
  fields_.push_back(
      {static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(name.size()), static_cast<uint32_t>(value.size())});
  text_.Append(name);
  text_.Append(value);
  head_size_ = text_.size();
}

}  // namespace hotkv::http
