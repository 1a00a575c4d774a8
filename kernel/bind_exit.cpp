// An exit status for a failure that Python notices too late to raise, as in a finalizer.
#include <unistd.h>

#include <cstdio>
#include <string>

#include "bind.h"

namespace seqfeed {
namespace {

std::string message;
pid_t process = 0;  // A forked child does not answer for its parent.

// This runs after every atexit function, and after Python has flushed and closed its files.
void fail() {
  if (message.empty() || process != getpid()) return;
  std::fputs(message.c_str(), stderr);
  std::fflush(nullptr);
  _exit(1);
}

}  // namespace

void bind_exit(nb::module_& module) {
  module.def("fail_at_exit", [](nb::bytes text) {
    if (!process) Py_AtExit(fail);
    message = string_of(text), process = getpid();
  });
}

}  // namespace seqfeed
