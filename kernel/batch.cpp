#include "batch.h"

#include "frames.h"

namespace seqfeed {
namespace {

bool add_padded(Batch& batch, size_t i, const Unpadded& column, Range rows, size_t max_bytes) {
  const int64_t bounds[] = {int64_t(rows.begin), int64_t(rows.end)};
  batch.padded[i] = pad(column, Rows::from_offsets(bounds, rows.end), max_bytes);
  if (batch.padded[i].batches.empty()) return false;
  batch.bytes += batch.padded[i].batches[0].numbers.size();
  return true;
}

std::optional<Batch> from_columns(const BatchJob& job, Range rows) {
  Batch batch{rows.size(), 0, {}, std::vector<PaddedColumn>(job.columns.size())};
  for (size_t i = 0; i < job.columns.size(); ++i)
    if (job.columns[i] && !add_padded(batch, i, *job.columns[i], rows, job.max_bytes)) return {};
  return batch;
}

std::optional<Batch> from_records(const BatchJob& job, std::span<const Texts> pieces, size_t rows) {
  const BatchPlan& plan = *job.plan;
  Decoded decoded = plan.decoder->decode(pieces);
  if (decoded.count != rows || !decoded.strangers.empty()) return {};
  Batch batch{rows, decoded.bytes, std::move(decoded.columns), {}};
  batch.padded.resize(batch.columns.size());
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    if (!plan.padded[i]) continue;
    const auto& [fill, padding] = *plan.padded[i];
    Column& column = batch.columns[i];
    Unpadded unpadded{column.data.span(), std::nullopt, plan.decoder->requests()[i].unit,
                      Rows::from_offsets(column.rows.span(), INT64_MAX), bytes_of(fill), padding};
    if (column.strings.size())
      unpadded.strings = Rows::from_offsets(column.strings.span(), column.data.size());
    if (!add_padded(batch, i, unpadded, {0, rows}, job.max_bytes)) return {};
    if (!unpadded.strings) column = {};  // The next batch gets this memory while it is warm.
  }
  return batch;
}

std::optional<Batch> from_files(const BatchJob& job, Range rows) {
  const StoredRecords& stored = *job.stored;
  require(rows.end <= stored.numbers.size(), "a batch lies outside the records");
  Places places = stored.locator->locate(stored.numbers.subspan(rows.begin, rows.size()));
  Buffer<uint8_t> data(places.offsets[rows.size()]);
  Rows frames = Rows::from_offsets(places.offsets.span(), data.size());
  for (int64_t file : places.files.span())
    if (stored.files->at(file).path.empty()) return {};
  ReadFailure failure = read_places(*stored.files, places.files.span(), places.starts.span(), frames,
                                    data.span(), stored.maps);
  if (failure.file >= 0) return {};
  Scan scan = check_frames({data.span(), frames});
  if (scan.status != Frame::kWhole) return {};
  Texts records{data.span(), scan.rows(data.size())};
  return from_records(job, {&records, 1}, rows.size());
}

std::vector<Texts> slice(std::span<const Texts> pieces, Range rows) {
  std::vector<Texts> found;
  for (const Texts& piece : pieces) {
    size_t begin = std::min(rows.begin, piece.size()), end = std::min(rows.end, piece.size());
    if (begin < end) found.push_back({piece.data, piece.rows.slice({begin, end})});
    rows = {rows.begin - begin, rows.end - end};
  }
  return found;
}

}  // namespace

std::optional<Batch> BatchJob::make(size_t number) const noexcept {
  try {
    Range rows = batches[number];
    if (!plan->decoder) return from_columns(*this, rows);
    return stored ? from_files(*this, rows) : from_records(*this, slice(held, rows), rows.size());
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace seqfeed
