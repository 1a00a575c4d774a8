// The classes of bind_records.cpp that other bindings take.
#pragma once

#include "bind.h"
#include "locate.h"

namespace seqfeed {

// Keeps alive the arrays that the locator looks into.
struct Index {
  std::vector<IntArray> arrays;
  Locator locator;
};

struct LocalFiles {
  std::vector<LocalFile> files;
};

}  // namespace seqfeed
