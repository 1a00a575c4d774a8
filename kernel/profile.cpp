#include "profile.h"

namespace seqfeed {
namespace {

// Distinct strings that are counted exactly: of one feature, and of all together.
constexpr size_t kMostStrings = 1 << 15, kAllStrings = 1 << 19, kFewestStrings = 8;
constexpr size_t kShortLength = 1024;

template <class Visit>
[[gnu::always_inline]] inline void each_feature(const Value& value, Part part, Visit&& visit) {
  part == kLists ? value.each_step(visit) : visit(value);
}

bool is_example(Bytes record) try {
  Entries entries;
  Gathered values;
  entries.read(record);
  for (auto name : entries.names)
    each_feature(*entries.find(name), name.part, [&](const Value& feature) {
      values.append(feature, record.data() + record.size());
    });
  return true;
} catch (const Malformed&) {
  return false;
}

}  // namespace

void Values::add(Ints values) {
  int64_t low = least, high = greatest;
  __int128_t total = 0;
  for (int64_t value : values) low = std::min(low, value), high = std::max(high, value), total += value;
  least = low, greatest = high, sum += double(total), count += values.size();
  if (too_many || values.empty()) return;
  if (uint64_t(high) - uint64_t(low) < kMostNumbers && values.size() >= kMostNumbers) {
    size_t counts[2][kMostNumbers] = {};  // Two, so that a repeated value does not wait for itself.
    for (size_t i = 0; i < values.size(); ++i) ++counts[i % 2][(uint64_t(values[i]) - low) % kMostNumbers];
    for (size_t i = 0; i < kMostNumbers; ++i)
      if (size_t found = counts[0][i] + counts[1][i]) commonest.add(low + i, 0, {}, found);
  } else {
    for (int64_t value : values)
      if (commonest.add(value, 0, {}) && commonest.size() > kMostNumbers) break;
  }
  if ((too_many = commonest.size() > kMostNumbers)) commonest = {};
}

template <class Float>
void Values::add_floats(std::span<const Float> values) {
  constexpr size_t kLanes = 4;  // Independent sums, which the processor can overlap.
  double low[kLanes], high[kLanes], total[kLanes] = {};
  std::fill_n(low, kLanes, least_float), std::fill_n(high, kLanes, greatest_float);
  auto take = [&](size_t lane, double value) __attribute__((always_inline)) {
    if (!std::isfinite(value)) [[unlikely]] return void(++not_finite);
    low[lane] = std::min(low[lane], value), high[lane] = std::max(high[lane], value);
    total[lane] += value;
  };
  size_t at = 0;
  for (; at + kLanes <= values.size(); at += kLanes)
    for (size_t lane = 0; lane < kLanes; ++lane) take(lane, values[at + lane]);
  for (; at < values.size(); ++at) take(0, values[at]);
  least_float = *std::min_element(low, low + kLanes);
  greatest_float = *std::max_element(high, high + kLanes);
  for (double part : total) sum += part;
  count += values.size();
  if (too_many) return;
  for (double value : values)  // Adding 0 makes -0 and 0 one value.
    if (std::isfinite(value) && commonest.add(std::bit_cast<uint64_t>(value + 0.0), 0, {}) &&
        commonest.size() > kMostNumbers)
      break;
  if ((too_many = commonest.size() > kMostNumbers)) commonest = {};
}
template void Values::add_floats(std::span<const double>);

void Values::add(std::span<const Bytes> values) {
  constexpr size_t kTrial = 512;
  size_t total = 0;
  for (size_t at = 0; at < values.size(); ++at) {
    // Growing step by step would cost more than the counting.
    if (at == kTrial && commonest.size() > kTrial / 2)
      commonest.reserve(std::min(values.size() / 2, kMostStrings));
    Bytes value = values[at];
    total += value.size();
    if (!commonest.add(value)) continue;
    least = std::min<int64_t>(least, value.size()), greatest = std::max<int64_t>(greatest, value.size());
    binary = binary || !is_utf8(value);
    if (commonest.size() > 4 * kMostStrings) commonest.limit(4 * kMostStrings);
  }
  sum += total, count += values.size();
}

void Values::merge(const Values& other, Kind kind) {
  records += other.records, count += other.count, not_finite += other.not_finite, sum += other.sum;
  least = std::min(least, other.least), greatest = std::max(greatest, other.greatest);
  least_float = std::min(least_float, other.least_float);
  greatest_float = std::max(greatest_float, other.greatest_float);
  binary |= other.binary, too_many |= other.too_many;
  if (!too_many) commonest.merge(other.commonest);
  too_many |= kind != kBytes && commonest.size() > kMostNumbers;
  if (too_many) commonest = {};
}

void Tally::add_length(size_t length, size_t count) {
  if (length >= short_lengths.size()) [[unlikely]] {
    if (length >= kShortLength) return void(long_lengths[length] += count);
    short_lengths.resize(length + 1);
  }
  short_lengths[length] += count;
}

Tally& Profile::tally(Bytes key, Part part) {
  size_t id = keys.add(key);
  tallies.resize(2 * keys.size());
  return tallies[2 * id + part];
}

Profile Profile::of(const Texts& records) {
  Profile profile;
  try {
    profile.read(records, false);
  } catch (const Malformed&) {  // A part of that record has been counted, so start again.
    profile = {};
    profile.read(records, true);
  }
  return profile;
}

// Values are gathered by feature and looked at in the end, in long loops that predict well.
void Profile::read(const Texts& block, bool careful) {
  const uint8_t* limit = block.data.data() + block.data.size();
  Entries entries;
  std::vector<Gathered> gathered;
  for (; records < block.size(); ++records) {
    if (careful && !is_example(block[records])) {
      if (!others++) first_other = records;
      continue;
    }
    with_lists += entries.read(block[records]).has[kLists];
    if (tallies.size() < 2 * entries.keys.size())
      tallies.resize(2 * entries.keys.size()), gathered.resize(tallies.size());
    for (auto name : entries.names) {
      Tally& tally = tallies[name.slot()];
      Gathered& values = gathered[name.slot()];
      size_t steps = 0, kinds = 0;
      Count count{kNoKind, 0};
      each_feature(*entries.find(name), name.part, [&](const Value& feature) {
        count = values.append(feature, limit);
        if (count.values)
          kinds |= 1 << count.kind;
        else if (tally.empty_kind == kNoKind)
          tally.empty_kind = count.kind;
        tally.narrowest = std::min(tally.narrowest, count.values);
        tally.widest = std::max(tally.widest, count.values);
        ++steps;
      });
      ++tally.records;
      if (name.part == kContext && count.kind == kNoKind)
        ++tally.bare;
      else
        tally.add_length(name.part == kLists ? steps : count.values);
      for (; kinds; kinds &= kinds - 1)
        if (Values& of = tally.of(Kind(std::countr_zero(kinds))); !of.records++) of.first = records;
    }
  }
  for (size_t slot = 0; slot < tallies.size(); ++slot) {
    const auto& kinds = tallies[slot].kinds;
    if (kinds[kInt64]) kinds[kInt64]->add(Ints(gathered[slot].ints.span()));
    if (kinds[kFloat]) kinds[kFloat]->add_floats<float>(gathered[slot].floats.span());
    if (kinds[kBytes]) kinds[kBytes]->add(std::span<const Bytes>(gathered[slot].strings));
  }
  keys = std::move(entries.keys);
}

std::vector<size_t> Profile::merge(const Profile& other) {
  std::vector<size_t> firsts;
  size_t before = std::bit_ceil(keys.size());
  auto room = [&] { return std::clamp(kAllStrings / std::bit_ceil(keys.size()), kFewestStrings, kMostStrings); };
  for (size_t slot = 0; slot < other.tallies.size(); ++slot) {
    const Tally& from = other.tallies[slot];
    if (!from.records) continue;
    const std::string& key = other.keys[slot / 2];
    Tally& to = tally({reinterpret_cast<const uint8_t*>(key.data()), key.size()}, Part(slot % 2));
    to.records += from.records, to.bare += from.bare;
    if (to.empty_kind == kNoKind) to.empty_kind = from.empty_kind;
    to.narrowest = std::min(to.narrowest, from.narrowest), to.widest = std::max(to.widest, from.widest);
    for (size_t length = from.short_lengths.size(); length--;)
      to.add_length(length, from.short_lengths[length]);
    for (auto [length, count] : from.long_lengths) to.add_length(length, count);
    for (Kind kind : {kBytes, kFloat, kInt64}) {
      if (!from.kinds[kind]) continue;
      if (!to.kinds[kind]) firsts.push_back(to.of(kind).first = records + from.kinds[kind]->first);
      to.of(kind).merge(*from.kinds[kind], kind);
      if (kind == kBytes) to.of(kind).commonest.limit(room());
    }
  }
  if (std::bit_ceil(keys.size()) > before)  // Each feature's share of the memory has shrunk.
    for (Tally& tally : tallies)
      if (tally.kinds[kBytes]) tally.kinds[kBytes]->commonest.limit(room());
  if (!others && other.others) firsts.push_back(first_other = records + other.first_other);
  records += other.records, with_lists += other.with_lists, others += other.others;
  return firsts;
}

}  // namespace seqfeed
