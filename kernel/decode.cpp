#include "decode.h"

#include "cpu.h"
#include "regular.h"

namespace seqfeed {
namespace {

constexpr size_t kMaxStrangers = 64;

// Records that were reordered lie anywhere, so each is asked for before its turn.
constexpr size_t kRecordsAhead = 4, kBytesAhead = 384;

[[gnu::always_inline]] inline void prefetch(Bytes record) {
  const uintptr_t start = reinterpret_cast<uintptr_t>(record.data());
  for (size_t i = 0; i < kBytesAhead; i += 64) __builtin_prefetch(reinterpret_cast<void*>(start + i));
}

template <Kind kind>
size_t value_count(const Column& column) {
  if (kind == kBytes) return column.strings.size() - 1;
  return kind == kFloat ? column.data.size() / 4 : column.integers;
}

// The row that holds an item, or the number of rows if none does.
size_t row_of(const Buffer<int64_t>& offsets, size_t item) {
  return std::ranges::upper_bound(offsets.span(), int64_t(item)) - offsets.span().begin() - 1;
}

std::string as_varints(Bytes integers) {
  std::string varints;
  for (size_t i = 0; i < integers.size(); i += 8) {
    uint64_t value = load<uint64_t>(&integers[i]);
    for (; value >= 0x80; value >>= 7) varints.push_back(char(value | 0x80));
    varints.push_back(char(value));
  }
  return varints;
}

}  // namespace

class Decoder::Pass {
 public:
  Pass(const Decoder& decoder, Decoded& out)
      : decoder_(decoder),
        out_(out),
        regular_(decoder.requests_, decoder.keys_, out.columns, decoder.watch_) {
    seen_.resize(decoder.keys_.size());
  }

  // Throws Failure or Malformed.
  void read(Bytes record, Bytes buffer) {
    limit_ = buffer.data() + buffer.size();
    seen_.next_record();
    const bool regular = regular_.read(record, limit_);
    if (regular && regular_.filled_all()) return;
    if (!regular) find_features(record);
    for (index_ = 0; index_ < decoder_.requests_.size(); ++index_) {
      if (regular && regular_.filled(index_)) continue;
      const Request& request = decoder_.requests_[index_];
      Column& column = out_.columns[index_];
      switch (request.kind) {
        case kBytes: fill<kBytes>(request, column); break;
        case kFloat: fill<kFloat>(request, column); break;
        default: fill<kInt64>(request, column);
      }
    }
  }

 private:
  void find_features(Bytes record) {
    Outline outline = each_entry(record, decoder_.with_lists_, [&](Part part, const Entry& entry) {
      int id = decoder_.keys_.find(entry.key);
      if (id != Keys::kAbsent)
        seen_.note(id, part, entry.value);
      else if (decoder_.watch_)
        note_stranger(entry.key);
    });
    if (!outline.has_feature && !decoder_.as_tensorflow_) [[unlikely]] require_example(record);
  }

  [[noreturn, gnu::noinline]] void fail(Fault fault, int64_t found = 0, int64_t step = -1) const {
    throw Failure{fault, int64_t(index_), step, found};
  }

  // Looks at the feature lists too, which `read` may have passed over. By a user's schema, a
  // record of nothing but unknown fields is an empty Example, as it is for protobuf.
  [[gnu::noinline]] void require_example(Bytes record) const {
    Outline outline = each_entry(record, true, [](Part, const Entry&) {});
    if (outline.foreign() && (outline.clash || decoder_.watch_)) throw Failure{Fault::kForeign};
  }

  [[gnu::noinline]] void note_stranger(Bytes key) {
    if (strangers_.size() < kMaxStrangers && size_t(strangers_.add(key)) == out_.strangers.size())
      out_.strangers.emplace_back(text(key), out_.count);
  }

  template <Kind kind>
  [[gnu::always_inline]] void append_run(Bytes run, Column& column) const {
    if (kind == kInt64) {
      column.integers += copy_varints(run, limit_, column.data);
      return;
    }
    copy_run(run, limit_, column.data);
    if (kind == kBytes) column.strings.push(column.data.size());
  }

  [[gnu::always_inline]] bool append_scalar(Bytes run, Column& column) const {
    if (run.size() - 1 >= 8 || limit_ - run.data() < 8) return false;
    uint64_t word = load<uint64_t>(run.data());
    if (!is_sole_varint(word, run.size())) return false;
    std::memcpy(column.data.room(8), &word, 8);
    column.data.commit(run.size()), ++column.integers;
    return true;
  }

  // Appends a Feature's values. Returns their count, and kNoKind if the Feature has none.
  template <Kind kind>
  [[gnu::always_inline]] Count append(const Value& feature, Column& column, int64_t step) const {
    Bytes run = sole_run(feature, kind);
    if (run.empty()) return append_any<kind>(feature, column, step);
    size_t before = value_count<kind>(column);
    append_run<kind>(run, column);
    return {kind, value_count<kind>(column) - before};
  }

  template <Kind kind>
  [[gnu::noinline, gnu::flatten]] Count append_any(const Value& feature, Column& column, int64_t step) const {
    size_t bytes = column.data.size(), before = value_count<kind>(column);
    auto restart = [&] {
      if (kind == kInt64) {  // What is replaced must be well formed too.
        for (Cursor in(column.data.span().subspan(bytes)); !in.done();) in.varint();
        column.integers = before;
      }
      column.data.truncate(bytes), column.strings.truncate(before + 1);
    };
    Kind last = each_list(feature, restart, [&](Kind found, Bytes list) {
      if (found != kind) return;
      if (kind == kBytes) list = take_strings(list, limit_, column.data, column.strings);
      each_run(kind, list, [&](Bytes run) { append_run<kind>(run, column); });
    });
    if (last != kind && last != kNoKind) [[unlikely]]
      if (decoder_.as_tensorflow_ || count_values(feature).values) fail(Fault::kKind, last, step);
    return {last, value_count<kind>(column) - before};
  }

  template <Kind kind>
  void fill(const Request& request, Column& column) const {
    int id = decoder_.key_ids_[index_];
    const Value* feature = request.in_context ? seen_.find(id, kContext) : nullptr;
    if (kind == kInt64 && request.layout == Layout::kFixed && request.unit == 1 && feature)
      if (append_scalar(sole_run(*feature, kind), column)) return;
    Count count = feature ? append<kind>(*feature, column, -1) : Count{kNoKind, 0};
    if (request.layout == Layout::kFixed) {
      if (count.kind == kNoKind) return fall_back(request, column);
      if (count.values != request.unit) fail(Fault::kCount, count.values);
      return;
    }
    const Value* list = request.in_lists ? seen_.find(id, kLists) : nullptr;
    size_t steps = 0;
    if (list) {
      if (count.values) fail(Fault::kBothParts);
      steps = append_steps<kind>(*list, request, column);
    } else if (count.values) {
      if (request.layout == Layout::kVaryingSteps) fail(Fault::kNotAList);
      steps = whole_units(count.values, request.unit, -1);
    } else if (request.required && !feature) {
      fail(Fault::kMissing);
    }
    column.rows.push(column.rows[column.rows.size() - 1] + steps);
  }

  template <Kind kind>
  size_t append_steps(Value list, const Request& request, Column& column) const {
    size_t step = 0;
    if (request.layout == Layout::kSteps && !list.scattered) {
      if (kind == kFloat)
        list.data = take_float_steps(list.data, limit_, request.unit, column.data, step);
      else if (kind == kInt64 && request.unit == 1)
        list.data = take_integer_steps(list.data, limit_, column.data, step);
      if (kind == kInt64) column.integers += step;
    }
    list.each_step([&](const Value& feature) __attribute__((always_inline)) {
      size_t values = append<kind>(feature, column, step).values;
      if (request.layout == Layout::kVaryingSteps)
        column.steps.push(column.steps[column.steps.size() - 1] +
                          whole_units(values, request.unit, step));
      else if (values != request.unit)
        fail(Fault::kCount, values, step);
      ++step;
    });
    return step;
  }

  size_t whole_units(size_t values, size_t unit, int64_t step) const {
    if (unit == 1) return values;
    if (!unit || values % unit) fail(Fault::kCount, values, step);
    return values / unit;
  }

  void fall_back(const Request& request, Column& column) const {
    if (!request.fallback) fail(Fault::kMissing);
    for (const std::string& value : *request.fallback) {
      column.data.append(bytes_of(value));
      if (request.kind == kBytes) column.strings.push(column.data.size());
    }
    if (request.kind == kInt64) column.integers += request.unit;
  }

  const Decoder& decoder_;
  const uint8_t* limit_ = nullptr;
  Decoded& out_;
  RegularReader regular_;
  Sightings seen_;
  Keys strangers_;
  size_t index_ = 0;
};

Decoder::Decoder(std::vector<Request> requests, bool watch, bool as_tensorflow)
    : requests_(std::move(requests)),
      watch_(watch),
      as_tensorflow_(as_tensorflow),
      with_lists_(watch),
      densities_(new std::atomic<size_t>[2 * requests_.size()]()) {
  for (Request& request : requests_) {
    require(request.kind >= kBytes && request.kind <= kInt64, "no such kind");
    if (request.fallback && request.kind != kBytes)
      require(request.fallback->size() == 1 &&
                  request.fallback->at(0).size() ==
                      product(request.unit, request.kind == kFloat ? 4 : 8),
              "a default must fill its shape");
    if (request.fallback && request.kind == kInt64)
      request.fallback->at(0) = as_varints(bytes_of(request.fallback->at(0)));
    require(std::has_single_bit(request.integer.size) && request.integer.size <= 8, "no such type");
    key_ids_.push_back(keys_.add(bytes_of(request.key)));
    with_lists_ |= request.in_lists;
  }
}

Decoded Decoder::decode(std::span<const Texts> pieces) const {
  size_t bytes = 0, count = 0;
  for (const Texts& records : pieces)
    for (size_t i = 0; i < records.size(); ++i) bytes += records[i].size(), ++count;
  const size_t kilobytes = bytes / 1024 + 1;

  Decoded out;
  out.bytes = bytes;
  out.columns.resize(requests_.size());
  for (size_t i = 0; i < requests_.size(); ++i) {
    Column& column = out.columns[i];
    auto expected = [&](size_t slot) { return std::min<size_t>(densities_[slot], 8192) * kilobytes; };
    column.data.room(expected(2 * i) / 8 * 9 + 128);
    if (requests_[i].kind == kBytes) {
      column.strings.room(expected(2 * i + 1) / 8 * 9);
      column.strings.push(0);
    }
    if (requests_[i].layout == Layout::kVaryingSteps) column.steps.push(0);
    if (requests_[i].layout != Layout::kFixed) {
      column.rows.room(count + 1);
      column.rows.push(0);
    }
  }

  Pass pass(*this, out);
  try {
    run_fastest([&] {
      for (const Texts& records : pieces)
        for (size_t i = 0; i < records.size(); ++i, ++out.count) {
          if (i + kRecordsAhead < records.size()) prefetch(records[i + kRecordsAhead]);
          pass.read(records[i], records.data);
        }
    });
  } catch (const Failure& failure) {
    out.failure = failure;
  } catch (const Malformed&) {
    out.failure = {Fault::kMalformed};
  }

  for (size_t i = 0; i < requests_.size(); ++i) {
    densities_[2 * i] = out.columns[i].data.size() / kilobytes + 1;
    densities_[2 * i + 1] = out.columns[i].strings.size() / kilobytes + 1;
    if (requests_[i].kind == kInt64) finish_integers(i, out);
  }
  return out;
}

// A bad value moves the failure back to its record, unless an earlier one has failed.
void Decoder::finish_integers(size_t index, Decoded& out) const {
  const Request& request = requests_[index];
  Column& column = out.columns[index];
  Integers integers = decode_integers(std::move(column.data), column.integers, request.integer);
  column.data = std::move(integers.data);
  if (integers.count == column.integers || !request.unit) return;
  size_t record = integers.count / request.unit;
  if (request.layout == Layout::kVaryingSteps) record = row_of(column.steps, record);
  if (request.layout != Layout::kFixed) record = row_of(column.rows, record);
  if (record > out.count || (record == out.count && integers.misfit)) return;
  out.count = record;
  out.failure = {integers.misfit ? Fault::kMisfit : Fault::kMalformed, int64_t(index), -1, integers.misfit};
}

}  // namespace seqfeed
