#include "decode.h"

#include "shortcuts.h"

namespace seqfeed {
namespace {

constexpr size_t kMaxStrangers = 64;

Bytes bytes_of(const std::string& value) {
  return {reinterpret_cast<const uint8_t*>(value.data()), value.size()};
}

template <Kind kind>
size_t value_count(const Column& column) {
  if (kind == kBytes) return column.strings.size() - 1;
  return column.data.size() / (kind == kFloat ? 4 : 8);
}

}  // namespace

class Decoder::Pass {
 public:
  Pass(const Decoder& decoder, Decoded& out) : decoder_(decoder), out_(out) {
    seen_.resize(decoder.keys_.size());
  }

  // Throws Failure or Malformed.
  void read(Bytes record, Bytes buffer) {
    limit_ = buffer.data() + buffer.size();
    seen_.next_record();
    Outline outline = each_entry(record, decoder_.with_lists_, [&](Part part, const Entry& entry) {
      int id = decoder_.keys_.find(entry.key);
      if (id != Keys::kAbsent)
        seen_.note(id, part, entry.value);
      else if (decoder_.watch_)
        note_stranger(entry.key);
    });
    if (!outline.has_feature && !decoder_.as_tensorflow_) [[unlikely]] require_example(record);
    for (index_ = 0; index_ < decoder_.requests_.size(); ++index_) {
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
      uint8_t* room = column.data.room(8 * (run.size() + kVarintSlack));
      column.data.commit(8 * decode_varints(run, limit_, reinterpret_cast<int64_t*>(room)));
      return;
    }
    if (run.size() <= kShortCopy && size_t(limit_ - run.data()) >= kShortCopy) {
      std::memcpy(column.data.room(kShortCopy), run.data(), kShortCopy);  // No call, no loop.
      column.data.commit(run.size());
    } else {
      column.data.append(run);
    }
    if (kind == kBytes) column.strings.push(column.data.size());
  }

  [[gnu::always_inline]] bool append_scalar(Bytes run, Column& column) const {
    int64_t value;
    if (run.size() - 1 >= 8 || limit_ - run.data() < 8 ||
        !sole_varint(load<uint64_t>(run.data()), run.size(), value))
      return false;
    std::memcpy(column.data.extend(8), &value, 8);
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
    auto restart = [&] { column.data.truncate(bytes), column.strings.truncate(before + 1); };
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
  }

  const Decoder& decoder_;
  const uint8_t* limit_ = nullptr;
  Decoded& out_;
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
  for (const Request& request : requests_) {
    require(request.kind >= kBytes && request.kind <= kInt64, "no such kind");
    if (request.fallback && request.kind != kBytes)
      require(request.fallback->size() == 1 &&
                  request.fallback->at(0).size() ==
                      product(request.unit, request.kind == kFloat ? 4 : 8),
              "a default must fill its shape");
    key_ids_.push_back(keys_.add(bytes_of(request.key)));
    with_lists_ |= request.in_lists;
  }
}

Decoded Decoder::decode(std::span<const Texts> pieces) const {
  size_t kilobytes = 1, count = 0;
  for (const Texts& records : pieces)
    for (size_t i = 0; i < records.size(); ++i) kilobytes += records[i].size(), ++count;
  kilobytes = kilobytes / 1024 + 1;

  Decoded out;
  out.columns.resize(requests_.size());
  for (size_t i = 0; i < requests_.size(); ++i) {
    Column& column = out.columns[i];
    auto expected = [&](size_t slot) { return std::min<size_t>(densities_[slot], 8192) * kilobytes; };
    column.data.room(expected(2 * i) / 8 * 9);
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
    for (const Texts& records : pieces)
      for (size_t i = 0; i < records.size(); ++i, ++out.count) pass.read(records[i], records.data);
  } catch (const Failure& failure) {
    out.failure = failure;
  } catch (const Malformed&) {
    out.failure = {Fault::kMalformed};
  }

  for (size_t i = 0; i < requests_.size(); ++i) {
    densities_[2 * i] = out.columns[i].data.size() / kilobytes + 1;
    densities_[2 * i + 1] = out.columns[i].strings.size() / kilobytes + 1;
  }
  return out;
}

}  // namespace seqfeed
