#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/limiter.h"

namespace hotkv {

// Where commands find limiters by name. A Limiter pointer is valid until that limiter is dropped.
class Catalog {
 public:
  Catalog() = default;
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;
  virtual ~Catalog() = default;

  virtual Limiter* Find(std::string_view name) = 0;
  // The name is free, and the policy has passed FindFault. Null at the cap on limiters, of which applications may fill
  // half.
  virtual Limiter* Create(Definition definition, const Operation& operation) = 0;
  // Whether max_memory has room for a new limiter. One that the config file declares is made all the same.
  virtual bool HasRoomFor(const Definition& /*definition*/) const { return true; }
  // Takes constant time, however many keys there are.
  virtual void Drop(Limiter& limiter, const Operation& operation) = 0;

  // A draft is a limiter that a restore is filling. Only these calls and Drop see it, and a name has at most one. It is
  // dropped once it has not been kept for a while, and by a daemon's restart.
  static constexpr int64_t kDraftPatienceMs = 300'000;
  virtual Limiter* FindDraft(std::string_view name) = 0;
  // The name has no draft. Null if it has no limiter either, at the cap on limiters.
  virtual Limiter* CreateDraft(Definition definition, const Operation& operation) = 0;
  virtual void KeepDraft(Limiter& draft, const Operation& operation) = 0;
  // Drops any limiter of that name. The caller then ends the draft. False, with nothing changed, at the cap.
  [[nodiscard]] virtual bool PutDraftInPlace(Limiter& draft, std::string_view name, const Operation& operation) = 0;

  // In no order. `visit` does not use the catalog.
  virtual void VisitAll(const std::function<void(const Limiter&)>& visit) = 0;
  // In byte order.
  std::vector<std::string> Names() {
    std::vector<std::string> names;
    VisitAll([&names](const Limiter& limiter) { names.push_back(limiter.name()); });
    std::ranges::sort(names);
    return names;
  }
  // The bytes at the start of a name that do not count toward its length.
  virtual size_t PrefixBytes(std::string_view /*name*/) const { return 0; }
  // For a host whose limiters each have a clock and a log of their own. A call's operation is then its first limiter's.
  virtual const Operation* OwnOperation(const Limiter& /*limiter*/) { return nullptr; }
};

}  // namespace hotkv
