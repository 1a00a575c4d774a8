#include "bind.h"
#include "decode.h"
#include "encode.h"
#include "survey.h"

namespace seqfeed {
namespace {

using RequestTuple = std::tuple<nb::bytes, uint32_t, int, size_t, bool, bool, bool,
                                std::optional<std::vector<nb::bytes>>, size_t, bool>;

void make_decoder(Decoder* self, const std::vector<RequestTuple>& given, bool watch,
                  bool as_tensorflow) {
  std::vector<Request> requests;
  for (const auto& [key, kind, layout, unit, in_context, in_lists, required, fallback, size,
                    is_signed] : given) {
    Request& request = requests.emplace_back(Request{string_of(key), Kind(kind), Layout(layout), unit,
                                                     in_context, in_lists, required, {}, {size, is_signed}});
    if (!fallback) continue;
    request.fallback.emplace();
    for (const nb::bytes& value : *fallback) request.fallback->push_back(string_of(value));
  }
  new (self) Decoder(std::move(requests), watch, as_tensorflow);
}

nb::tuple decode(const Decoder& self,
                 const std::vector<std::tuple<ByteArray, IntArray, IntArray>>& given) {
  std::vector<Texts> pieces;
  size_t work = 0;
  for (const auto& [data, starts, ends] : given) {
    const Texts& records = pieces.emplace_back(texts(data, starts, ends));
    work += records.size() > 16 ? data.size() : records.size() ? records.size() * records[0].size() : 0;
  }
  Decoded decoded = unlocked(work, [&] { return self.decode(pieces); });
  auto offsets = [](Buffer<int64_t>& buffer) { return buffer.size() ? to_numpy(buffer) : nb::none(); };
  nb::list columns, strangers;
  for (Column& column : decoded.columns)
    columns.append(nb::make_tuple(to_numpy(column.data), offsets(column.strings),
                                  offsets(column.steps), offsets(column.rows)));
  for (const auto& [key, record] : decoded.strangers)
    strangers.append(nb::make_tuple(to_bytes(key), record));
  const auto& [fault, request, step, found] = decoded.failure;
  return nb::make_tuple(columns, decoded.count, nb::make_tuple(int(fault), request, step, found),
                        strangers);
}

nb::list features_of(const Survey& self) {
  nb::list features;
  for (size_t key = 0; key < self.keys().size(); ++key)
    for (Part part : {kContext, kLists})
      if (const Observed& seen = self.observed(key, part); seen.records)
        features.append(nb::make_tuple(to_bytes(self.keys()[key]), part == kLists, int(seen.kind),
                                       seen.records, seen.with_kind,
                                       seen.fewest, seen.most));
  return features;
}

using SourceTuple = std::tuple<nb::bytes, uint32_t, ByteArray, std::optional<IntArray>, IntArray,
                               std::optional<IntArray>, std::optional<ByteArray>, std::optional<IntArray>>;

nb::tuple encode_rows(const std::vector<SourceTuple>& given, size_t rows, bool sequence_example) {
  std::vector<Source> sources;
  size_t work = 0;
  for (const auto& [key, kind, data, strings, features, steps, present, only] : given) {
    require(kind <= kInt64 && strings.has_value() == (kind == kBytes), "no such kind");
    Source& source = sources.emplace_back();
    source.key = string_of(key), source.kind = Kind(kind), source.data = view(data);
    if (strings) source.strings = rows_of(*strings, data.size());
    size_t values = strings ? source.strings.size() : data.size() / (kind == kFloat ? 4 : 8);
    source.features = rows_of(features, values);
    if (steps) source.steps = rows_of(*steps, source.features.size());
    if (present) source.present = view(*present);
    if (only) source.only = view(*only);
    work += data.size();
  }
  return to_numpy(unlocked(work, [&] { return encode(sources, rows, sequence_example); }));
}

}  // namespace

void bind_messages(nb::module_& module) {
  nb::class_<Decoder>(module, "Decoder").def("__init__", &make_decoder).def("decode", &decode);
  nb::class_<Survey>(module, "Survey")
      .def(nb::init<size_t>())
      .def("add", [](Survey& self, ByteArray data, IntArray starts, IntArray ends) {
        return unlocked(data.size(), [&] { return self.add(texts(data, starts, ends)); });
      })
      .def("features", &features_of)
      .def_ro("records", &Survey::records)
      .def_ro("unreadable", &Survey::unreadable);
  module.def("encode", &encode_rows);
}

}  // namespace seqfeed
