#include "batch_queue.h"
#include "bind_padding.h"
#include "bind_records.h"

namespace seqfeed {
namespace {

// How a column becomes a Python object.
struct Output {
  nb::object name, dtype;
  std::vector<size_t> item;  // The shape of a record's value, or of a step.
  nb::tuple details;  // What a Padded takes after its lengths.
  nb::object padded_strings;
  Array<int64_t> tally;  // Gains what PaddedColumn counts.
};

// The fill, the options, the details, what makes padded strings, and the tally.
using PaddedTuple = std::tuple<nb::bytes, PaddingTuple, nb::tuple, nb::object, Array<int64_t>>;
using OutputTuple = std::tuple<nb::object, nb::object, std::vector<size_t>, std::optional<PaddedTuple>>;

class Plan {
 public:
  Plan(nb::object decoder, const std::vector<OutputTuple>& given, nb::object strings,
       nb::object ragged, nb::object padded)
      : plan{&nb::cast<const Decoder&>(decoder), {}},
        decoder_(decoder), strings_(strings), ragged_(ragged), padded_(padded) {
    require(given.size() == plan.decoder->requests().size(), "one output for each request");
    for (const auto& [name, dtype, item, padding] : given) {
      const Request& request = plan.decoder->requests()[outputs_.size()];
      require(size_of(item) == request.unit, "the shape does not fit the request");
      outputs_.push_back({name, dtype, item, nb::tuple(), {}, {}});
      plan.padded.emplace_back();
      if (!padding) continue;
      const auto& [fill, options, details, padded_strings, tally] = *padding;
      require(request.layout == Layout::kSteps && tally.size() == 3, "this cannot be padded");
      plan.padded.back() = {string_of(fill), padding_of(options)};
      outputs_.back() = {name, dtype, item, details, padded_strings, tally};
    }
  }

  // Each batch as a dict of columns, or None.
  nb::list to_python(Batches&& batches) const {
    nb::list out;
    for (auto& batch : batches) {
      nb::dict columns;
      for (size_t i = 0; batch && i < outputs_.size(); ++i)
        columns[outputs_[i].name] = plan.padded[i] ? padded(*batch, i) : unpadded(*batch, i);
      out.append(batch ? nb::object(columns) : nb::none());
    }
    return out;
  }

  BatchPlan plan;

 private:
  static std::vector<size_t> shape_of(std::initializer_list<size_t> sizes, const Output& output) {
    std::vector<size_t> shape = sizes;
    shape.insert(shape.end(), output.item.begin(), output.item.end());
    return shape;
  }

  nb::object items(Batch& batch, size_t i) const {
    Column& column = batch.columns[i];
    size_t count = batch.rows;
    if (column.rows.size()) count = column.rows[count];
    if (column.steps.size()) count = column.steps[count];
    std::vector<size_t> shape = shape_of({count}, outputs_[i]);
    if (!column.strings.size()) return to_numpy(column.data, outputs_[i].dtype, shape);
    return strings_(to_numpy(column.data), to_numpy(column.strings), nb::tuple(nb::cast(shape)));
  }

  nb::object unpadded(Batch& batch, size_t i) const {
    nb::object values = items(batch, i);
    for (Buffer<int64_t>* offsets : {&batch.columns[i].steps, &batch.columns[i].rows})
      if (offsets->size()) values = ragged_(values, to_numpy(*offsets));
    return values;
  }

  nb::object padded(Batch& batch, size_t i) const {
    const Output& output = outputs_[i];
    Rectangle& made = batch.padded[i].batches[0];
    for (size_t k = 0; k < 3; ++k) view(output.tally)[k] += batch.padded[i].tally[3 + k];
    nb::object values =
        batch.columns[i].strings.size()
            ? output.padded_strings(items(batch, i), to_numpy(made.spans), made.width, made.text_bytes)
            : to_numpy(made.numbers, output.dtype, shape_of({batch.rows, made.width}, output));
    return padded_(values, to_numpy(made.lengths), *output.details);
  }

  nb::object decoder_, strings_, ragged_, padded_;
  std::vector<Output> outputs_;
};

using Piece = std::tuple<ByteArray, IntArray, IntArray>;
// A Locator, LocalFiles, MappedFiles or None, and the numbers of the records.
using StoredTuple = std::tuple<nb::object, nb::object, nb::object, IntArray>;

// Keeps alive all that its `job` looks into.
struct Job {
  Job(nb::object plan, IntArray bounds, std::vector<Piece> held, std::optional<StoredTuple> stored,
      size_t max_bytes)
      : plan(nb::cast<const Plan&>(plan)), owner_(plan), bounds_(bounds), held_(held), stored_(stored) {
    job = {&this->plan.plan, {}, {}, rows_of(bounds, INT64_MAX), max_bytes};
    for (const auto& [data, starts, ends] : held) job.held.push_back(texts(data, starts, ends));
    if (!stored) return;
    const auto& [index, local, maps, numbers] = *stored;
    job.stored = {&nb::cast<const Index&>(index).locator, &nb::cast<const LocalFiles&>(local).files,
                  maps.is_none() ? nullptr : &nb::cast<MappedFiles&>(maps), view(numbers)};
  }

  nb::list make() const {
    return plan.to_python(unlocked(SIZE_MAX, [&] {
      Batches batches;
      for (size_t i = 0; i < job.batches.size(); ++i) batches.push_back(job.make(i));
      return batches;
    }));
  }

  const Plan& plan;
  BatchJob job;

 private:
  nb::object owner_;
  IntArray bounds_;
  std::vector<Piece> held_;
  std::optional<StoredTuple> stored_;
};

class Queue {
 public:
  Queue(size_t threads, size_t room) : queue_(new BatchQueue(threads, room)) {}
  ~Queue() { forget_if_forked(); }

  void add(nb::object job) {
    open().add(&nb::cast<const Job&>(job).job);
    jobs_.push_back(job);
  }

  nb::list take() {
    BatchQueue& queue = open();
    busy_ = true;
    struct Done {
      bool& busy;
      ~Done() { busy = false; }
    } done{busy_};
    Batches batches = unlocked(queue.ready() ? 0 : SIZE_MAX, [&] { return queue.take(); });
    nb::object oldest = jobs_.front();
    const Job& job = nb::cast<const Job&>(oldest);
    if ((taken_ += batches.size()) == job.job.batches.size()) jobs_.pop_front(), taken_ = 0;
    return job.plan.to_python(std::move(batches));
  }

  void close() {
    forget_if_forked();
    if (!queue_) return;
    open();
    std::unique_ptr<BatchQueue> queue = std::move(queue_);
    std::deque<nb::object> jobs = std::move(jobs_);
    unlocked(SIZE_MAX, [&] { return queue.reset(), 0; });
  }

 private:
  // A forked child has neither the threads nor a lock that it can trust.
  void forget_if_forked() {
    if (process_ != getpid()) static_cast<void>(queue_.release());
  }

  BatchQueue& open() {
    forget_if_forked();
    require(queue_ && !busy_, "the queue is closed, or in use by another thread");
    return *queue_;
  }

  std::deque<nb::object> jobs_;  // They must outlive the threads.
  std::unique_ptr<BatchQueue> queue_;
  const pid_t process_ = getpid();
  size_t taken_ = 0;
  bool busy_ = false;
};

}  // namespace

void bind_batches(nb::module_& module) {
  nb::class_<Plan>(module, "BatchPlan")
      .def(nb::init<nb::object, const std::vector<OutputTuple>&, nb::object, nb::object, nb::object>());
  nb::class_<Job>(module, "BatchJob")
      .def(nb::init<nb::object, IntArray, std::vector<Piece>, std::optional<StoredTuple>, size_t>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("make", &Job::make);
  nb::class_<Queue>(module, "BatchQueue")
      .def(nb::init<size_t, size_t>())
      .def("add", &Queue::add)
      .def("take", &Queue::take)
      .def("close", &Queue::close);
}

}  // namespace seqfeed
