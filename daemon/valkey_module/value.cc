#include "daemon/valkey_module/value.h"

#include <utility>

#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/engine.h"
#include "limiter/base/random_seed.h"
#include "limiter/saving/applier.h"

namespace hotkv::valkey {

Value::~Value() { TheDirectory().Remove(*this); }

// No stored format depends on the seed, so each copy of a limiter draws its own.
void Value::Create(Definition definition, const Operation& operation) {
  limiter_ = Limiter::Create(kOnlyId, std::move(definition), RandomSeed(), budget_, operation);
}

std::optional<EffectFault> Value::Apply(std::string_view name, std::string_view effect, Source source) {
  Stamp stamp = {.now = {.jumps = told_.jumps}};
  const EffectTarget target = {
      .name = name, .limiter = limiter_, .seed = limiter_ ? 0 : RandomSeed(), .budget = budget_};
  if (std::optional<EffectFault> fault = ApplyEffect(effect, target, stamp)) return fault;
  told_.jumps = stamp.now.jumps;
  if (const std::string& zone = limiter_->policy().time_zone; zone != checked_zone_) {
    checked_zone_ = zone;
    if (const auto warning = LostZoneWarning(name, limiter_->policy())) engine::Warn(warning->c_str());
  }
  if (source == Source::kPrimary) {
    clock_.Follow(stamp, ReadMachineClocks());
  } else {
    clock_.Resume(stamp, ReadMachineClocks());
  }
  return std::nullopt;
}

void Value::Rename(std::string_view name) {
  Definition definition = limiter_->definition();
  definition.name = name;
  Applier(*limiter_).LoadDefinition(std::move(definition));
}

}  // namespace hotkv::valkey
