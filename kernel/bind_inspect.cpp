#include "bind.h"
#include "json.h"
#include "profile.h"

namespace seqfeed {
namespace {

Bytes bytes_of(const nb::bytes& value) {
  return {reinterpret_cast<const uint8_t*>(value.c_str()), value.size()};
}

void add_column(Profile& self, nb::bytes key, uint32_t kind, ByteArray data,
                std::optional<IntArray> offsets, IntArray lengths) {
  require(kind <= kInt64 && offsets.has_value() == (kind == kBytes), "no such kind");
  Tally& tally = self.tally(bytes_of(key), kContext);
  size_t filled = 0;
  for (int64_t length : view(lengths)) tally.add_length(length), filled += length > 0;
  tally.records += lengths.size();
  if (kind == kNoKind || (offsets ? offsets->size() < 2 : !data.size())) return;
  Values& values = tally.of(Kind(kind));
  values.records += filled;
  if (kind == kBytes) {
    Texts given = texts(data, *offsets);
    std::vector<Bytes> strings(given.size());
    for (size_t i = 0; i < strings.size(); ++i) strings[i] = given[i];
    return values.add(std::span<const Bytes>(strings));
  }
  require(reinterpret_cast<uintptr_t>(data.data()) % 8 == 0, "an array is not aligned");
  if (kind == kInt64) return values.add(Ints(reinterpret_cast<const int64_t*>(data.data()), data.size() / 8));
  values.add_floats<double>({reinterpret_cast<const double*>(data.data()), data.size() / 8});
}

nb::tuple values_of(const Values& values, Kind kind, size_t most) {
  const Commonest& counts = values.commonest;
  auto items = counts.items();
  auto number = [&](const auto& item) -> long double {
    return kind == kFloat ? (long double)std::bit_cast<double>(item.word) : int64_t(item.word);
  };
  auto end = items.begin() + std::min(most, items.size());
  std::partial_sort(items.begin(), end, items.end(), [&](const auto& a, const auto& b) {
    if (a.count != b.count) return a.count > b.count;
    if (kind != kBytes) return number(a) < number(b);
    return std::pair(text(counts.beginning(a)), a.word) < std::pair(text(counts.beginning(b)), b.word);
  });
  nb::list commonest;
  for (const auto& item : std::span(items.begin(), end)) {
    nb::object value = kind == kBytes   ? to_bytes(std::string(text(counts.beginning(item))))
                       : kind == kFloat ? nb::cast(std::bit_cast<double>(item.word))
                                        : nb::cast(int64_t(item.word));
    commonest.append(nb::make_tuple(value, item.count, item.size));
  }
  auto range = kind == kFloat ? nb::make_tuple(values.least_float, values.greatest_float)
                              : nb::make_tuple(values.least, values.greatest);
  nb::object distinct = values.too_many || counts.error() ? nb::none() : nb::cast(counts.size());
  return nb::make_tuple(int(kind), values.records, values.first, values.count, values.not_finite,
                        range[0], range[1], values.sum, values.binary, distinct, counts.error(), commonest);
}

nb::list features_of(const Profile& self, size_t most) {
  nb::list features;
  for (size_t slot = 0; slot < self.tallies.size(); ++slot) {
    const Tally& tally = self.tallies[slot];
    if (!tally.records) continue;
    nb::dict lengths;
    for (size_t length = 0; length < tally.short_lengths.size(); ++length)
      if (size_t count = tally.short_lengths[length]) lengths[nb::cast(length)] = count;
    for (auto [length, count] : tally.long_lengths) lengths[nb::cast(length)] = count;
    nb::list kinds;
    for (Kind kind : {kBytes, kFloat, kInt64})
      if (tally.kinds[kind]) kinds.append(values_of(*tally.kinds[kind], kind, most));
    features.append(nb::make_tuple(to_bytes(self.keys[slot / 2]), slot % 2 == kLists, tally.records,
                                   tally.bare, int(tally.empty_kind),
                                   std::min(tally.narrowest, tally.widest), tally.widest, lengths, kinds));
  }
  return features;
}

nb::object presence(ByteArray data, IntArray starts, IntArray ends,
                    const std::vector<std::tuple<nb::bytes, bool>>& features) {
  Texts records = texts(data, starts, ends);
  Entries entries;
  std::vector<Entries::Name> names;
  for (const auto& [key, is_list] : features) names.push_back({entries.add(bytes_of(key)), Part(is_list)});
  return to_numpy(unlocked(data.size(), [&] {
    Buffer<uint8_t> flags(product(names.size(), records.size()));
    for (size_t row = 0; row < records.size(); ++row) try {
        entries.read(records[row]);
        for (size_t i = 0; i < names.size(); ++i) {
          const Value* value = entries.find(names[i]);
          bool bare = value && names[i].part == kContext &&
                      each_list(*value, [] {}, [](Kind, Bytes) {}) == kNoKind;
          flags[i * records.size() + row] = (value != nullptr) + bare;
        }
      } catch (const Malformed&) {
        require(false, "a record is not an Example");
      }
    return flags;
  }));
}

}  // namespace

// A profile is made without the GIL, and from then on is guarded by it.
void bind_inspect(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def_static("of", [](ByteArray data, IntArray starts, IntArray ends) {
        return unlocked(data.size(), [&] { return Profile::of(texts(data, starts, ends)); });
      })
      .def("add_column", &add_column, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("merge", [](Profile& self, const Profile& other) {
        require(&self != &other, "a profile cannot follow itself");
        return self.merge(other);
      })
      .def("features", &features_of)
      .def_prop_ro("keys", [](const Profile& self) { return self.keys.size(); })
      .def_prop_ro("counts", [](const Profile& self) {
        return nb::make_tuple(self.records, self.with_lists, self.others, self.first_other);
      });
  module.def("presence", &presence);
  module.def("json_lines", [](ByteArray data, IntArray starts, IntArray ends,
                              const std::vector<nb::bytes>& scalars) {
    Keys keys;
    for (const nb::bytes& key : scalars) keys.add(bytes_of(key));
    return to_numpy(unlocked(data.size(), [&] { return json_lines(texts(data, starts, ends), keys); }));
  });
}

}  // namespace seqfeed
