#pragma once

#include <functional>
#include <string_view>

#include "limiter/limiter.h"

namespace hotkv {

// Brings a limiter up to date from a copy of it: the store, a primary's effects, or a saved value. Nothing here is
// logged. False means that the bytes are damaged; the limiter is then safe to use, but may hold a part of them.
class Applier {
 public:
  explicit Applier(Limiter& limiter) : limiter_(limiter) {}

  // It has the limiter's algorithm.
  void LoadDefinition(Definition definition);
  // Before format 3 no definition lists the dates of a period that has closed.
  enum class Dates : uint8_t { kListed, kRegular };
  void LoadTally(const Tally& tally, Dates dates = Dates::kListed);
  [[nodiscard]] bool LoadTally(std::string_view bytes, Dates dates = Dates::kListed);
  // For a limiter that a restore has just created, whose usage is of this period. This one is logged.
  void LoadFirstTally(const Totals& totals, Span period, const Operation& operation);
  [[nodiscard]] bool LoadOverride(std::string_view key, std::string_view bytes);
  void RemoveOverride(std::string_view key) { limiter_.limits_.overrides().Remove(limiter_.Hash(key)); }
  [[nodiscard]] bool LoadSideRecord(const Key& key, const SideRecord& record) {
    return Apply(key, record, Copy::kExact);
  }
  // Takes the keys whose hashes lie in first_hash..last_hash.
  [[nodiscard]] bool LoadPage(std::string_view page, uint64_t first_hash = 0, uint64_t last_hash = kLastHash);

  // Where the records of a journal segment go.
  struct Targets {
    // Null passes over the records of that limiter.
    std::function<Limiter*(LimiterId)> find;
    // If set, only the records for which it is true are applied.
    std::function<bool(const KeyChange&, uint64_t hash)> wants{};
    Copy copy = Copy::kExact;
  };
  [[nodiscard]] static bool Replay(std::string_view segment, const Targets& targets);

 private:
  bool Apply(const Key& key, KeyState& state, Copy copy);
  bool Apply(const Key& key, const Step& step, Copy copy);
  bool Apply(const Key& key, const SideRecord& record, Copy copy);
  void KeepClosedUsage(const Key& key, const KeyState& next, Copy copy);

  Limiter& limiter_;
};

}  // namespace hotkv
