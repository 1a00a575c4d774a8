#include "batch_queue.h"
#include "bind_crew.h"
#include "bind_plan.h"
#include "bind_records.h"

namespace seqfeed {
namespace {

using Held = std::tuple<ByteArray, IntArray, IntArray>;
// A Locator, LocalFiles, MappedFiles or None, and the numbers of the records.
using StoredTuple = std::tuple<nb::object, nb::object, nb::object, IntArray>;

// A padded column's bytes, the offsets of its strings if it has any, and those of its rows.
using Steps = std::optional<std::tuple<ByteArray, std::optional<IntArray>, IntArray>>;

// Keeps alive all that its `job` looks into.
class Job {
 public:
  Job(nb::object plan, IntArray bounds, std::vector<Held> held, std::optional<StoredTuple> stored,
      size_t max_bytes)
      : Job(plan, bounds, max_bytes) {
    require(job.plan->decoder, "records need a decoder");
    held_ = held, stored_ = stored;
    for (const auto& [data, starts, ends] : held) job.held.push_back(texts(data, starts, ends));
    if (!stored) return;
    const auto& [index, local, maps, numbers] = *stored;
    job.stored = {&nb::cast<const Index&>(index).locator, &nb::cast<const LocalFiles&>(local).files,
                  maps.is_none() ? nullptr : &nb::cast<MappedFiles&>(maps), view(numbers)};
  }

  static Job of_columns(nb::object plan, IntArray bounds, std::vector<nb::object> whole,
                        std::vector<Steps> steps, size_t max_bytes) {
    Job made(plan, bounds, max_bytes);
    const auto& paddings = made.job.plan->padded;
    require(!made.job.plan->decoder && whole.size() == paddings.size() && steps.size() == whole.size(),
            "the columns do not fit the plan");
    made.whole_ = whole, made.steps_ = steps, made.job.columns.resize(whole.size());
    for (size_t i = 0; i < whole.size(); ++i) {
      if (!paddings[i]) continue;
      require(steps[i] && std::get<1>(*steps[i]).has_value() != whole[i].is_none(),
              "a padded column needs its steps");
      const auto& [data, strings, rows] = *steps[i];
      made.job.columns[i] = {view(data), std::nullopt, made.plan_.unit_of(i), rows_of(rows, INT64_MAX),
                             bytes_of(paddings[i]->fill), paddings[i]->padding};
      if (strings) made.job.columns[i]->strings = rows_of(*strings, data.size());
    }
    return made;
  }

  nb::list make() const {
    return to_python(0, unlocked(SIZE_MAX, [&] {
      Batches batches;
      for (size_t i = 0; i < job.batches.size(); ++i) batches.push_back(job.make(i));
      return batches;
    }));
  }

  // Each batch from the job's `first` on as a dict of columns, or None.
  nb::list to_python(size_t first, Batches&& batches) const {
    nb::list out;
    for (auto& batch : batches) {
      const Range rows = job.batches[first++];
      if (!batch)
        out.append(nb::none());
      else
        out.append(job.plan->decoder ? plan_.from_records(*batch) : plan_.from_columns(*batch, rows, whole_));
    }
    return out;
  }

  BatchJob job;

 private:
  Job(nb::object plan, IntArray bounds, size_t max_bytes)
      : plan_(nb::cast<const Plan&>(plan)), owner_(plan), bounds_(bounds) {
    job = {&plan_.plan, {}, {}, rows_of(bounds, INT64_MAX), max_bytes, {}};
  }

  const Plan& plan_;
  nb::object owner_;
  IntArray bounds_;
  std::vector<Held> held_;
  std::optional<StoredTuple> stored_;
  std::vector<nb::object> whole_;
  std::vector<Steps> steps_;
};

class Queue {
 public:
  Queue(BoundCrew& crew, size_t room) : queue_(std::make_unique<BatchQueue>(crew.open(), room)) {}

  void add(nb::object job) {
    queue_.open().add(&nb::cast<const Job&>(job).job);
    jobs_.push_back(job);
  }

  nb::list take() {
    Batches batches = queue_.take();
    nb::object oldest = jobs_.front();
    const Job& job = nb::cast<const Job&>(oldest);
    const size_t first = taken_;
    if ((taken_ += batches.size()) == job.job.batches.size()) jobs_.pop_front(), taken_ = 0;
    return job.to_python(first, std::move(batches));
  }

  void close() { queue_.close(), jobs_.clear(); }

 private:
  std::deque<nb::object> jobs_;  // They must outlive the queue.
  Threaded<BatchQueue> queue_;
  size_t taken_ = 0;
};

}  // namespace

void bind_batches(nb::module_& module) {
  nb::class_<Plan>(module, "BatchPlan")
      .def(nb::init<nb::object, const std::vector<OutputTuple>&, nb::object, nb::object, nb::object,
                    nb::object>(),
           nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  nb::class_<Job>(module, "BatchJob")
      .def(nb::init<nb::object, IntArray, std::vector<Held>, std::optional<StoredTuple>, size_t>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def_static("of_columns", &Job::of_columns)
      .def("make", &Job::make);
  nb::class_<Queue>(module, "BatchQueue")
      .def(nb::init<BoundCrew&, size_t>())
      .def("add", &Queue::add)
      .def("take", &Queue::take)
      .def("close", &Queue::close);
}

}  // namespace seqfeed
