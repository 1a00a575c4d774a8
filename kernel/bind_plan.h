// How the kernel's batches become Python objects.
#pragma once

#include "batch.h"
#include "bind_padding.h"

namespace seqfeed {

// Makes objects of a Python class by setting their attributes, and so runs no Python.
class Maker {
 public:
  explicit Maker(nb::handle type, std::initializer_list<const char*> names) : type_(nb::borrow(type)) {
    require(PyType_Check(type.ptr()), "a class is needed");
    for (const char* name : names) slots_.push_back(type.attr(name));
    for (const nb::object& slot : slots_) require(Py_TYPE(slot.ptr())->tp_descr_set, "a slot is needed");
  }

  nb::object operator()(std::initializer_list<nb::handle> values) const {
    auto* type = reinterpret_cast<PyTypeObject*>(type_.ptr());
    nb::object made = nb::steal(type->tp_alloc(type, 0));
    if (!made) throw nb::python_error();
    for (auto slot = slots_.begin(); nb::handle value : values) {
      PyObject* descriptor = (slot++)->ptr();
      if (Py_TYPE(descriptor)->tp_descr_set(descriptor, made.ptr(), value.ptr())) throw nb::python_error();
    }
    return made;
  }

 private:
  nb::object type_;
  std::vector<nb::object> slots_;
};

// How a column becomes a Python object.
struct Output {
  nb::object name, dtype;
  std::vector<size_t> item;  // The shape of a record's value, or of a step.
  nb::tuple details;  // What a Padded takes after its lengths.
  nb::object fill;
  Array<int64_t> tally;  // Gains what PaddedColumn counts.
};

// The fill, the options, the details, and the tally.
using PaddedTuple = std::tuple<nb::bytes, PaddingTuple, nb::tuple, Array<int64_t>>;
using OutputTuple = std::tuple<nb::object, nb::object, std::vector<size_t>, std::optional<PaddedTuple>>;

class Plan {
 public:
  Plan(nb::object decoder, const std::vector<OutputTuple>& given, nb::object strings,
       nb::object ragged, nb::object padded, nb::object unpadded_rows)
      : plan{decoder.is_none() ? nullptr : &nb::cast<const Decoder&>(decoder), {}},
        decoder_(decoder),
        strings_(strings, {"pending", "shape", "data", "offsets"}),
        ragged_(ragged, {"values", "offsets"}),
        padded_(padded, {"values", "lengths", "side", "inner_lengths", "_fill"}),
        rows_(unpadded_rows, {"fill", "left", "steps", "spans", "width", "text_bytes"}) {
    require(!plan.decoder || given.size() == plan.decoder->requests().size(),
            "one output for each request");
    for (const auto& [name, dtype, item, padding] : given) {
      const Request* request = plan.decoder ? &plan.decoder->requests()[outputs_.size()] : nullptr;
      require(!request || size_of(item) == request->unit, "the shape does not fit the request");
      outputs_.push_back({name, dtype, item, nb::tuple(), {}, {}});
      plan.padded.emplace_back();
      if (!padding) continue;
      const auto& [fill, options, details, tally] = *padding;
      require((!request || request->layout == Layout::kSteps) && tally.size() == 3 && details.size() == 3,
              "this cannot be padded");
      plan.padded.back() = {string_of(fill), padding_of(options)};
      outputs_.back() = {name, dtype, item, details, fill, tally};
    }
  }

  nb::dict from_records(Batch& batch) const {
    nb::dict columns;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const bool is_text = batch.columns[i].strings.size();
      columns[outputs_[i].name] =
          plan.padded[i] ? padded(batch, i, is_text ? items(batch, i) : nb::none()) : unpadded(batch, i);
    }
    return columns;
  }

  // `whole` has the steps of each padded column of strings, and each other column as it is.
  nb::dict from_columns(Batch& batch, Range rows, const std::vector<nb::object>& whole) const {
    nb::dict columns;
    for (size_t i = 0; i < outputs_.size(); ++i)
      columns[outputs_[i].name] =
          plan.padded[i] ? padded(batch, i, whole[i]) : nb::object(whole[i][nb::slice(rows.begin, rows.end)]);
    return columns;
  }

  size_t unit_of(size_t column) const { return size_of(outputs_[column].item); }

  BatchPlan plan;

 private:
  static std::vector<size_t> shape_of(std::initializer_list<size_t> sizes, const Output& output) {
    std::vector<size_t> shape = sizes;
    shape.insert(shape.end(), output.item.begin(), output.item.end());
    return shape;
  }

  static nb::tuple tuple_of(const std::vector<size_t>& shape) { return nb::tuple(nb::cast(shape)); }

  nb::object items(Batch& batch, size_t i) const {
    Column& column = batch.columns[i];
    size_t count = batch.rows;
    if (column.rows.size()) count = column.rows[count];
    if (column.steps.size()) count = column.steps[count];
    std::vector<size_t> shape = shape_of({count}, outputs_[i]);
    if (!column.strings.size()) return to_numpy(column.data, outputs_[i].dtype, shape);
    return strings_({Py_None, tuple_of(shape), to_numpy(column.data), to_numpy(column.strings)});
  }

  nb::object unpadded(Batch& batch, size_t i) const {
    nb::object values = items(batch, i);
    for (Buffer<int64_t>* offsets : {&batch.columns[i].steps, &batch.columns[i].rows})
      if (offsets->size()) values = ragged_({values, to_numpy(*offsets)});
    return values;
  }

  // `steps` are those of a column of strings, or None.
  nb::object padded(Batch& batch, size_t i, nb::handle steps) const {
    const Output& output = outputs_[i];
    Rectangle& made = batch.padded[i].batches[0];
    for (size_t k = 0; k < 3; ++k) view(output.tally)[k] += batch.padded[i].tally[3 + k];
    const std::vector<size_t> shape = shape_of({batch.rows, made.width}, output);
    nb::object values;
    if (!steps.is_none()) {
      nb::object rows = rows_({output.fill, nb::bool_(plan.padded[i]->padding.left), steps,
                               to_numpy(made.spans), nb::int_(made.width), nb::int_(made.text_bytes)});
      values = strings_({rows, tuple_of(shape)});
    } else {
      values = to_numpy(made.numbers, output.dtype, shape);
    }
    PyObject** details = PySequence_Fast_ITEMS(output.details.ptr());
    return padded_({values, to_numpy(made.lengths), details[0], details[1], details[2]});
  }

  nb::object decoder_;
  Maker strings_, ragged_, padded_, rows_;
  std::vector<Output> outputs_;
};

}  // namespace seqfeed
