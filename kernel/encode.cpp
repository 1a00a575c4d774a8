#include "encode.h"

#include <algorithm>

namespace seqfeed {
namespace {

// Builds a message from its end, so that every length is known by the time it is written.
class Backwards {
 public:
  size_t size() const { return size_; }
  Bytes message() const { return {buffer_.data() + buffer_.size() - size_, size_}; }
  void clear() { size_ = 0; }

  void put(Bytes data) {
    make_room(data.size());
    size_ += data.size();
    copy(front(), data.data(), data.size());
  }

  void put_varint(uint64_t value) {
    make_room(10);
    if (value < 0x80) return ++size_, void(*front() = value);
    size_ += (std::bit_width(value) + 6) / 7;
    uint8_t* at = front();
    for (; value >= 0x80; value >>= 7) *at++ = value | 0x80;
    *at = value;
  }

  // Makes all that was put since the size was `mark` the body of a field.
  void wrap(uint32_t field, size_t mark) {
    put_varint(size_ - mark);
    put_varint(tag(field, kDelimited));
  }

 private:
  uint8_t* front() const { return buffer_.data() + buffer_.size() - size_; }
  void make_room(size_t count) {
    if (count > buffer_.size() - size_) [[unlikely]] grow(count);
  }
  [[gnu::noinline]] void grow(size_t count) {
    Buffer<uint8_t> larger(2 * (size_ + count));
    copy(larger.data() + larger.size() - size_, front(), size_);
    buffer_ = std::move(larger);
  }

  Buffer<uint8_t> buffer_{4096};
  size_t size_ = 0;
};

void put_feature(Backwards& out, const Source& source, Range values) {
  if (source.kind == kNoKind) return;
  size_t mark = out.size();
  if (source.kind == kBytes) {
    Texts strings{source.data, source.strings};
    for (size_t i = values.end; i-- > values.begin;) {
      size_t before = out.size();
      out.put(strings[i]);
      out.wrap(1, before);
    }
  } else if (values.size()) {
    if (source.kind == kFloat)
      out.put(source.data.subspan(4 * values.begin, 4 * values.size()));
    else
      for (size_t i = values.end; i-- > values.begin;)
        out.put_varint(load<uint64_t>(&source.data[8 * i]));
    out.wrap(1, mark);
  }
  out.wrap(source.kind, mark);
}

void put_entry(Backwards& out, const Source& source, size_t row) {
  size_t mark = out.size();
  if (source.steps) {
    Range steps = (*source.steps)[row];
    for (size_t step = steps.end; step-- > steps.begin;) {
      size_t before = out.size();
      put_feature(out, source, source.features[step]);
      out.wrap(1, before);
    }
  } else if (source.present.empty() || source.present[row] != kBare) {
    put_feature(out, source, source.features[row]);
  }
  out.wrap(2, mark);
  size_t before = out.size();
  out.put({reinterpret_cast<const uint8_t*>(source.key.data()), source.key.size()});
  out.wrap(1, before);
  out.wrap(1, mark);
}

struct SourceRow {
  const Source* source;
  size_t row;
};

// The entries of each record in turn, at a cost that does not grow with the keys that it lacks.
class Entries {
 public:
  Entries(const std::vector<Source>& sources, size_t rows) {
    for (const Source& source : sources) {
      size_t count = source.only ? source.only->size() : rows;
      require(source.present.empty() || source.present.size() == count, "one flag for each row");
      if (!source.only) {
        dense_.push_back(&source);
        continue;
      }
      for (size_t row = 0; row < count; ++row) sparse_.push_back({(*source.only)[row], {&source, row}});
    }
    std::stable_sort(sparse_.begin(), sparse_.end(), [](auto& a, auto& b) { return a.first < b.first; });
    require(sparse_.empty() || (sparse_.front().first >= 0 && size_t(sparse_.back().first) < rows),
            "a row is out of range");
  }

  const std::vector<SourceRow>& next() {
    entries_.clear();
    for (const Source* source : dense_) {
      add_sparse_before(source);
      add({source, record_});
    }
    add_sparse_before(nullptr);
    ++record_;
    return entries_;
  }

 private:
  void add(SourceRow entry) {
    if (entry.source->present.empty() || entry.source->present[entry.row]) entries_.push_back(entry);
  }
  void add_sparse_before(const Source* source) {
    while (used_ < sparse_.size() && size_t(sparse_[used_].first) == record_ &&
           (!source || sparse_[used_].second.source < source))
      add(sparse_[used_++].second);
  }

  std::vector<const Source*> dense_;
  std::vector<std::pair<int64_t, SourceRow>> sparse_;
  std::vector<SourceRow> entries_;
  size_t record_ = 0, used_ = 0;
};

void put_part(Backwards& out, const std::vector<SourceRow>& entries, Part part) {
  size_t mark = out.size();
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry)
    if (entry->source->steps.has_value() == (part == kLists)) put_entry(out, *entry->source, entry->row);
  out.wrap(1 + part, mark);
}

}  // namespace

Divided<uint8_t> encode(const std::vector<Source>& sources, size_t rows, bool sequence_example) {
  Entries each(sources, rows);
  Divided<uint8_t> out;
  out.offsets.push(0);
  Backwards record;
  for (size_t row = 0; row < rows; ++row) {
    record.clear();
    const std::vector<SourceRow>& entries = each.next();
    if (sequence_example) put_part(record, entries, kLists);
    put_part(record, entries, kContext);
    out.values.append(record.message());
    out.offsets.push(out.values.size());
  }
  return out;
}

}  // namespace seqfeed
