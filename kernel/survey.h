// What features a sample of records holds, from which a schema is inferred.
#pragma once

#include "keys.h"

namespace seqfeed {

struct Observed {
  size_t records = 0;     // That have the key.
  size_t with_kind = 0;   // Of those, the ones whose Feature has a kind; for a list, all.
  Kind kind = kNoKind;    // Of the first Feature with values; failing that, of an empty one.
  bool has_values = false;
  size_t fewest = SIZE_MAX, most = 0;  // Values in a Feature; for a list, in a step.
};

class Survey {
 public:
  explicit Survey(size_t max_features) : max_features_(max_features) {}

  // Records that are not Examples are only counted. Returns false at too many distinct names.
  bool add(const Texts& records);

  const Keys& keys() const { return keys_; }
  const Observed& observed(size_t key, Part part) const { return observed_[2 * key + part]; }

  size_t records = 0, unreadable = 0;

 private:
  void add_record(Bytes record);

  size_t max_features_;
  Keys keys_;
  Sightings seen_;
  std::vector<Observed> observed_;
  std::vector<std::pair<int, Part>> present_;
};

}  // namespace seqfeed
