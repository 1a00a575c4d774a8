// Statistics of every feature of some records, or of columns. Profiles of parts add up.
#pragma once

#include <cmath>
#include <map>
#include <memory>

#include "commonest.h"
#include "entries.h"

namespace seqfeed {

// Numbers with more distinct values than this are described by their range alone.
constexpr size_t kMostNumbers = 256;

// The values of one kind. For strings, `least`, `greatest` and `sum` are of their sizes.
struct Values {
  size_t records = 0;  // That have values of this kind.
  size_t first = 0;    // The first of them.
  size_t count = 0, not_finite = 0;
  int64_t least = INT64_MAX, greatest = INT64_MIN;
  double least_float = INFINITY, greatest_float = -INFINITY, sum = 0;
  bool binary = false, too_many = false;
  Commonest commonest;

  void add(Ints values);
  template <class Float>
  void add_floats(std::span<const Float> values);
  void add(std::span<const Bytes> values);
  void merge(const Values& other, Kind kind);
};

// One key in one part of the records.
struct Tally {
  size_t records = 0;  // That have the key.
  size_t bare = 0;     // Of those, the ones whose Feature has no kind.
  Kind empty_kind = kNoKind;
  size_t narrowest = SIZE_MAX, widest = 0;  // Of the steps of a feature list.
  std::vector<size_t> short_lengths;        // Records by length, other than the bare ones.
  std::map<size_t, size_t> long_lengths;
  std::unique_ptr<Values> kinds[4];

  Values& of(Kind kind) { return *(kinds[kind] ? kinds[kind] : kinds[kind] = std::make_unique<Values>()); }
  void add_length(size_t length, size_t count = 1);
};

class Profile {
 public:
  Profile() = default;
  Profile(Profile&&) = default;
  Profile& operator=(Profile&&) = default;

  static Profile of(const Texts& records);
  // Adds the records that follow this profile's own. Returns those that have become a `first`.
  std::vector<size_t> merge(const Profile& other);
  Tally& tally(Bytes key, Part part);

  Keys keys;
  std::vector<Tally> tallies;  // By 2 * key + part.
  size_t records = 0, with_lists = 0;
  size_t others = 0, first_other = 0;  // Records that are not Examples. `records` includes them.

 private:
  void read(const Texts& block, bool careful);
};

}  // namespace seqfeed
