#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "daemon/valkey_module/limiter_clock.h"
#include "limiter/limiter.h"
#include "limiter/saving/effect.h"

namespace hotkv::valkey {

// What the engine holds under a limiter's name. Only the main thread uses one, but any thread may destroy it.
class Value {
 public:
  // It has no limiter until Create or Apply has made one.
  Value() = default;
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
  ~Value();

  void Create(Definition definition, const Operation& operation);

  // Where an effect comes from, which decides what its stamp says about the time now.
  enum class Source : uint8_t { kStorage, kPrimary };
  [[nodiscard]] std::optional<EffectFault> Apply(std::string_view name, std::string_view effect, Source source);

  void Rename(std::string_view name);
  // While the engine is out of memory, the limiter takes no more of it.
  void SetOutOfMemory(bool full) { budget_.set_cap(full ? 0 : SIZE_MAX); }

  bool has_limiter() const { return limiter_ != nullptr; }
  Limiter& limiter() const { return *limiter_; }
  LimiterClock& clock() { return clock_; }
  Told& told() { return told_; }
  // It has left the key that it is named after, and has not been seen under another.
  bool unlinked() const { return unlinked_; }
  void set_unlinked(bool unlinked) { unlinked_ = unlinked; }
  // Its latest change came from another primary, which is moving its slot here and may still send more.
  bool importing() const { return importing_; }
  void set_importing(bool importing) { importing_ = importing; }

 private:
  // Not shared between limiters, since they are freed on several threads.
  MemoryBudget budget_;
  std::unique_ptr<Limiter> limiter_;
  LimiterClock clock_;
  Told told_;
  // The time zone that was last looked for on this host, so that a lost one is logged once.
  std::string checked_zone_;
  bool unlinked_ = false;
  bool importing_ = false;
};

}  // namespace hotkv::valkey
