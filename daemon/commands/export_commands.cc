// The commands with which hotkv-admin reads a whole limiter, a page at a time.
#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/named_keys.h"
#include "limiter/saving/effect.h"

namespace hotkv {
namespace {

void ReplyWithPage(const Call& call, IdSeed seed) {
  const std::optional<uint64_t> cursor = ParseKeysCursor(call.arguments[2]);
  if (!CheckName(call, call.arguments[1]) || !Require(call, cursor.has_value(), "ERR invalid cursor")) return;
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  const ColdRange* cold = call.fetched != nullptr ? call.fetched->RangeFrom(*limiter, cursor.value()) : nullptr;
  ByteBuffer effect;
  const uint64_t next = WriteLimiterPage(*limiter, cold, seed, call.operation, cursor.value(), effect);
  call.reply.Array(4);
  call.reply.Bulk(std::to_string(next));
  // Cursors belong to one copy of a limiter, and this tells the copies apart. It has too few bits of a hash to give the
  // secret seed away.
  call.reply.Integer(static_cast<int64_t>((limiter->Hash(limiter->name()).hash + limiter->id()) & UINT32_MAX));
  call.reply.Bulk(effect.view());
  call.reply.Bulk(limiter->has_cold_rows() ? limiter->cold_counts()->Encode() : "");
}

}  // namespace

void RunExport(const Call& call) { ReplyWithPage(call, IdSeed::kIncluded); }
void RunInspect(const Call& call) { ReplyWithPage(call, IdSeed::kLeftOut); }

}  // namespace hotkv
