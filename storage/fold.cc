#include "storage/fold.h"

#include <algorithm>
#include <string>

namespace hotkv {

Fold::Page Fold::AddPage(const Limiter& limiter, uint64_t first_hash, uint64_t position, Batch& batch,
                         uint64_t most_hash) {
  const uint64_t last_hash = std::min(limiter.PageEnd(first_hash), most_hash);
  HOTKV_ASSERT(position >= journal_begin_ && first_hash <= last_hash);
  page_.Clear();
  page_.AppendVarint(position);
  key_count_ += limiter.EncodePage(first_hash, page_);
  ++page_count_;
  page_bytes_ += page_.size();
  batch.Put(Family::kKeys, PageKey(generation_, limiter.id(), last_hash), std::string(page_.view()));
  return {.last_hash = last_hash, .bytes = page_.size()};
}

void Fold::Finish(Manifest& manifest, Batch& batch) const {
  // Both from the first possible row, to take along whatever earlier deletions left in their place.
  batch.DeleteRange(Family::kKeys, RowKey(0), RowKey(generation_));
  if (manifest.journal_begin < journal_begin_) batch.DeleteRange(Family::kJournal, RowKey(0), RowKey(journal_begin_));
  batch.AskToReclaim();
  manifest.generation = generation_;
  manifest.page_count = page_count_;
  manifest.page_bytes = page_bytes_;
  manifest.key_count = key_count_;
  manifest.journal_begin = journal_begin_;
}

void Fold::DiscardUnfinished(const Manifest& manifest, Batch& batch) {
  batch.DeleteRange(Family::kKeys, RowKey(manifest.generation + 1), RowKey(manifest.generation + 2));
  batch.DeleteRange(Family::kJournal, RowKey(manifest.journal_end), EndOfRows());
}

}  // namespace hotkv
