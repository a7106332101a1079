#include "limiter/events/event.h"

namespace hotkv {
namespace {

// An event starts with its type and these flags.
constexpr uint64_t kEventTypeBits = 3;
constexpr uint64_t kHasLimiterBit = 4;
constexpr uint64_t kHasKeyBit = 8;
constexpr uint64_t kShadowBit = 16;
// So that no position overflows.
constexpr int64_t kLatestEventMs = int64_t{1} << 50;

// Lists the fields of each type once, for both directions. Most numbers are small as a step from another.
void VisitFields(auto& event, auto number, auto text) {
  number(event.position, PositionAt(event.time_ms));
  if (event.type == EventType::kBan) {
    number(event.banned_ms, 0);
    return number(event.count, 0);
  }
  number(event.limit, 0);
  number(event.used, event.limit);
  if (event.type == EventType::kThreshold) {
    number(event.percent, 0);
    number(event.period_end_ms, event.time_ms);
    return text(event.plan);
  }
  number(event.requests, 0);
  number(event.units, event.requests);
  number(event.cost, 0);
  number(event.last_ms, event.time_ms);
  number(event.first_ms, event.last_ms);
  text(event.gate);
  text(event.rule);
}

}  // namespace

void AppendEvent(ByteBuffer& out, const Event& event) {
  out.AppendVarint(static_cast<uint64_t>(event.type) | (event.has_limiter ? kHasLimiterBit : 0) |
                   (event.key ? kHasKeyBit : 0) | (event.shadow ? kShadowBit : 0));
  out.AppendVarint(static_cast<uint64_t>(event.time_ms));
  out.AppendSized(event.limiter);
  if (event.key) out.AppendSized(*event.key);
  if (event.type == EventType::kDenied) out.AppendVarint(static_cast<uint64_t>(event.cause));
  const auto number = [&out](int64_t value, int64_t from) {
    out.AppendSigned(static_cast<int64_t>(static_cast<uint64_t>(value) - static_cast<uint64_t>(from)));
  };
  VisitFields(event, number, [&out](std::string_view text) { out.AppendSized(text); });
}

Event ReadEvent(ByteReader& in) {
  const auto head = static_cast<uint64_t>(in.AtMost((2 * kShadowBit) - 1));
  Event event = {.type = static_cast<EventType>(head & kEventTypeBits),
                 .time_ms = in.AtMost(kLatestEventMs),
                 .limiter = in.Sized(),
                 .has_limiter = (head & kHasLimiterBit) != 0,
                 .shadow = (head & kShadowBit) != 0};
  if ((head & kHasKeyBit) != 0) event.key = in.Sized();
  if (event.type == EventType::kDenied)
    event.cause = static_cast<RefusalCause>(in.AtMost(kRefusalCauseNames.size() - 1));
  const auto number = [&in](int64_t& value, int64_t from) {
    value = static_cast<int64_t>(static_cast<uint64_t>(in.Signed()) + static_cast<uint64_t>(from));
  };
  VisitFields(event, number, [&in](std::string_view& text) { text = in.Sized(); });
  const bool has_place = event.position >= 0 && event.position <= 2 * PositionAt(kLatestEventMs);
  if (event.type > EventType::kDenied || !has_place || event.requests < 0 || event.units < 0) in.Fail();
  return event;
}

}  // namespace hotkv
