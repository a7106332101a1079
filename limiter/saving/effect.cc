#include "limiter/saving/effect.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "limiter/saving/applier.h"
#include "limiter/saving/codec.h"

namespace hotkv {
namespace {

enum class Part : uint8_t { kDefinition = 1, kTally, kOverride, kNoOverride, kSegment, kPage, kJumps };

constexpr size_t kOverrideBytesPerEffect = 65536;

void BeginEffect(const Stamp& stamp, ByteBuffer& out) {
  out.Clear();
  out.AppendVarint(kEffectFormat);
  out.AppendVarint(static_cast<uint64_t>(stamp.now.steady_us));
  out.AppendVarint(static_cast<uint64_t>(stamp.now.wall_us));
  out.AppendSigned(stamp.wall_lead_us);
}

void AppendPart(ByteBuffer& out, Part part, std::string_view bytes) {
  out.AppendVarint(static_cast<uint64_t>(part));
  out.AppendSized(bytes);
}

// The name is the key's, which RENAME may have made longer than a definition can hold.
void AppendDefinitionPart(ByteBuffer& out, Definition definition) {
  definition.name.clear();
  AppendPart(out, Part::kDefinition, Encode(definition));
}

void AppendJumpsPart(ByteBuffer& out, const ClockJumps& jumps) {
  ByteBuffer bytes;
  AppendJumps(bytes, jumps);
  AppendPart(out, Part::kJumps, bytes.view());
}

void AppendTallyPart(ByteBuffer& out, const Tally& tally) {
  static_assert(7 * kMaxVarintBytes < 0x80, "a tally's size fits one byte, which is filled in afterwards");
  AppendPart(out, Part::kTally, {});
  const size_t start = out.size();
  AppendTally(out, tally);
  const size_t size = out.size() - start;
  *(out.Reserve(0) - size - 1) = static_cast<char>(size);
}

void AppendOverridePart(ByteBuffer& out, std::string_view key, std::string_view record) {
  AppendPart(out, Part::kOverride, key);
  out.AppendSized(record);
}

void BeginWithAllButKeys(const Limiter& limiter, const Stamp& stamp, IdSeed seed, ByteBuffer& out) {
  BeginEffect(stamp, out);
  Definition definition = limiter.definition();
  if (seed == IdSeed::kLeftOut) definition.id_seed = 0;
  AppendDefinitionPart(out, std::move(definition));
  AppendJumpsPart(out, stamp.now.jumps);
  AppendTallyPart(out, limiter.tally());
}

// A shard of long keys, or of long logs of charges, would keep everybody waiting. Hashes are even, so a share of them
// has about that share of the bytes. The last byte is left to a cursor's partition.
uint64_t LastHashThatFits(const Limiter& limiter, uint64_t first_hash) {
  constexpr size_t kPageBytes = size_t{1} << 20;
  const uint64_t width = kLastHash / ((limiter.memory_bytes() / kPageBytes) + 1);
  return (first_hash + std::min(width, kLastHash - first_hash)) | UINT8_MAX;
}

void AppendKeyParts(const Limiter& limiter, uint64_t first_hash, uint64_t last_hash, ByteBuffer& out) {
  ByteBuffer page;
  for (Uint128 hash = first_hash; hash <= last_hash; hash = Uint128{limiter.PageEnd(static_cast<uint64_t>(hash))} + 1) {
    page.Clear();
    limiter.EncodePage(static_cast<uint64_t>(hash), page, last_hash);
    if (!page.empty()) AppendPart(out, Part::kPage, page.view());
  }
}

EffectFault Damaged(std::string_view what) { return {"the data is damaged: bad " + std::string(what)}; }

class EffectReader {
 public:
  using Fault = std::optional<EffectFault>;

  EffectReader(std::string_view effect, const EffectTarget& target, Stamp& stamp)
      : in_(effect), target_(target), stamp_(stamp) {}

  Fault Run() {
    const uint64_t format = in_.Varint();
    if (format > kEffectFormat) return EffectFault{NewerFormatMessage(format)};
    if (format < 3) dates_ = Applier::Dates::kRegular;
    stamp_.now.steady_us = in_.AtMost(kLatestUs);
    stamp_.now.wall_us = in_.AtMost(kLatestUs);
    stamp_.wall_lead_us = in_.Signed();
    if (format == 0 || in_.empty() || stamp_.wall_lead_us < -kLatestUs || stamp_.wall_lead_us > kLatestUs) {
      return Damaged("header");
    }
    while (!in_.empty()) {
      const auto part = static_cast<Part>(in_.AtMost(static_cast<int64_t>(Part::kJumps)));
      const std::string_view bytes = in_.Sized();
      if (!in_.ok()) return Damaged("part");
      if (Fault fault = part == Part::kDefinition ? Define(bytes) : Change(part, bytes)) return fault;
    }
    return std::nullopt;
  }

 private:
  Limiter& limiter() const { return *target_.limiter; }

  Fault Define(std::string_view bytes) {
    std::optional<Definition> definition = DecodeDefinition(bytes);
    if (!definition) return Damaged("definition");
    definition->name = target_.name;
    if (!target_.limiter) {
      target_.limiter = std::make_unique<Limiter>(kOnlyId, *std::move(definition), target_.seed, target_.budget);
    } else if (definition->policy.algorithm == limiter().policy().algorithm) {
      Applier(limiter()).LoadDefinition(*std::move(definition));
    } else {
      return Damaged("algorithm");
    }
    return std::nullopt;
  }

  Fault Change(Part part, std::string_view bytes) {
    if (!target_.limiter) return EffectFault{"it has no definition", /*limiter_is_missing=*/true};
    const auto require = [](bool holds, std::string_view what) { return holds ? Fault() : Damaged(what); };
    Applier applier(limiter());
    switch (part) {
      case Part::kTally:
        return require(applier.LoadTally(bytes, dates_), "totals");
      case Part::kOverride:
        return require(applier.LoadOverride(bytes, in_.Sized()), "override");
      case Part::kNoOverride:
        applier.RemoveOverride(bytes);
        return std::nullopt;
      case Part::kSegment: {
        const auto only_one = [this](LimiterId /*id*/) { return &limiter(); };
        return require(Applier::Replay(bytes, {.find = only_one, .copy = Copy::kSelfExpiring}), "change of a key");
      }
      case Part::kPage:
        return require(applier.LoadPage(bytes), "page of keys");
      case Part::kJumps: {
        ByteReader in(bytes);
        stamp_.now.jumps = ReadJumps(in);
        return require(in.finished(), "clock");
      }
      default:
        return Damaged("part");
    }
  }

  ByteReader in_;
  const EffectTarget& target_;
  Stamp& stamp_;
  Applier::Dates dates_ = Applier::Dates::kListed;
};

}  // namespace

void WriteEffect(const Limiter& limiter, const Stamp& stamp, ChangeLog& changes, Told& told, ByteBuffer& out) {
  using enum DefinitionChange::Kind;
  BeginEffect(stamp, out);
  const std::vector<DefinitionChange> definitions = changes.TakeDefinitions();
  if (std::exchange(told.definition_version, limiter.definition_version()) != limiter.definition_version()) {
    AppendDefinitionPart(out, limiter.definition());
  }
  if (told.jumps != stamp.now.jumps) AppendJumpsPart(out, told.jumps = stamp.now.jumps);
  // Always, since a read may have moved a fixed window's period, here or on the replica.
  AppendTallyPart(out, limiter.tally());
  for (const DefinitionChange& change : definitions) {
    if (change.kind == kSetOverride) AppendOverridePart(out, change.key, change.value);
    if (change.kind == kRemoveOverride) AppendPart(out, Part::kNoOverride, change.key);
  }
  if (!changes.segment().empty()) AppendPart(out, Part::kSegment, changes.segment());
  changes.ClearSegment();
}

void WriteWholeLimiter(const Limiter& limiter, const Stamp& stamp, const std::function<void(std::string_view)>& take) {
  ByteBuffer out;
  BeginWithAllButKeys(limiter, stamp, IdSeed::kIncluded, out);
  for (const auto& [key, own] : limiter.overrides()) {
    if (out.size() >= kOverrideBytesPerEffect) {
      take(out.view());
      BeginEffect(stamp, out);
    }
    AppendOverridePart(out, key, Encode(own));
  }
  take(out.view());

  ByteBuffer page;
  uint64_t hash = 0;
  do {
    page.Clear();
    limiter.EncodePage(hash, page);
    if (!page.empty()) {
      BeginEffect(stamp, out);
      AppendPart(out, Part::kPage, page.view());
      take(out.view());
    }
    hash = limiter.PageEnd(hash) + 1;
  } while (hash != 0);
}

uint64_t WriteLimiterPage(Limiter& limiter, const ColdRange* cold, IdSeed seed, const Operation& operation,
                          uint64_t first_hash, ByteBuffer& out) {
  // First, since it may end a period.
  std::optional<ColdCopy> copy;
  if (cold != nullptr) copy.emplace(limiter, *cold, operation);
  const auto& overrides = limiter.limits().overrides().index();
  const uint64_t last_hash = std::min({limiter.PageEnd(first_hash), overrides.ShardEnd(first_hash),
                                       LastHashThatFits(limiter, first_hash), copy ? cold->last_hash : kLastHash});
  BeginWithAllButKeys(limiter, {operation.now}, seed, out);
  const auto add_override = [&out](const auto& entry) {
    AppendOverridePart(out, entry.key.view(), Encode(*entry.value));
  };
  overrides.VisitShard(first_hash, add_override, last_hash);
  AppendKeyParts(limiter, first_hash, last_hash, out);
  if (copy) AppendKeyParts(copy->limiter(), first_hash, last_hash, out);
  return last_hash + 1;
}

std::optional<EffectFault> ApplyEffect(std::string_view effect, const EffectTarget& target, Stamp& stamp) {
  return EffectReader(effect, target, stamp).Run();
}

std::string NewerFormatMessage(uint64_t format) {
  return "it has format " + std::to_string(format) + ", and this module reads up to format " +
         std::to_string(kEffectFormat) + ": upgrade hotkv-module.so";
}

}  // namespace hotkv
