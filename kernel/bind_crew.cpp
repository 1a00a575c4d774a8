#include "bind_crew.h"

namespace seqfeed {

void bind_crew(nb::module_& module) {
  nb::class_<BoundCrew>(module, "Crew")
      .def("__init__", [](BoundCrew* self, size_t threads) {
        new (self) BoundCrew(std::make_unique<std::shared_ptr<Crew>>(std::make_shared<Crew>(threads)));
      })
      .def("help", [](BoundCrew& self) {
        Crew& crew = *self.open();
        return crew.has_work() && unlocked(SIZE_MAX, [&] { return crew.help(); });
      })
      .def("serve", [](BoundCrew& self) {
        Crew& crew = *self.open();
        return unlocked(SIZE_MAX, [&] { return crew.serve(); });
      })
      .def("add_errands", [](BoundCrew& self, int count) { self.open()->add_errands(count); })
      .def("is_short_handed", [](BoundCrew& self) { return self.open()->is_short_handed(); })
      .def("stop", [](BoundCrew& self) { self.open()->stop(); });
}

}  // namespace seqfeed
