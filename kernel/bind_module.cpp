// The module seqfeed._kernel. src/seqfeed/_kernel.pyi describes each function.
#include "bind.h"

namespace seqfeed {
void bind_arrays(nb::module_& module);
void bind_batches(nb::module_& module);
void bind_crew(nb::module_& module);
void bind_elements(nb::module_& module);
void bind_exit(nb::module_& module);
void bind_inspect(nb::module_& module);
void bind_messages(nb::module_& module);
void bind_numpy();
void bind_order(nb::module_& module);
void bind_records(nb::module_& module);
void bind_steps(nb::module_& module);
void bind_table(nb::module_& module);
void bind_text(nb::module_& module);
}  // namespace seqfeed

NB_MODULE(_kernel, module) {
  nanobind::set_leak_warnings(false);  // Objects that daemon threads hold at exit are no leak.
  seqfeed::bind_numpy();
  seqfeed::bind_arrays(module);
  seqfeed::bind_batches(module);
  seqfeed::bind_crew(module);
  seqfeed::bind_elements(module);
  seqfeed::bind_exit(module);
  seqfeed::bind_inspect(module);
  seqfeed::bind_messages(module);
  seqfeed::bind_order(module);
  seqfeed::bind_records(module);
  seqfeed::bind_steps(module);
  seqfeed::bind_table(module);
  seqfeed::bind_text(module);
}
