// Reading records whose features are not known beforehand.
#pragma once

#include "keys.h"
#include "memory.h"
#include "varints.h"

namespace seqfeed {

// The entries of one record after another, without those that a later one of the same key replaces.
class Entries {
 public:
  struct Name {
    int key;
    Part part;
    size_t slot() const { return 2 * key + part; }
  };

  // Throws Malformed for other messages too, which protobuf would take for empty Examples.
  Outline read(Bytes record) {
    seen_.next_record();
    names.clear();
    Outline outline = each_entry(record, true, [&](Part part, const Entry& entry) {
      int id = keys.find(entry.key);
      if (id == Keys::kAbsent) [[unlikely]] id = add(entry.key);
      if (seen_.note(id, part, entry.value)) names.push_back({id, part});
    });
    if (outline.foreign()) throw Malformed{};
    return outline;
  }

  int add(Bytes key) {
    int id = keys.add(key);
    seen_.resize(keys.size());
    return id;
  }

  const Value* find(Name name) const { return seen_.find(name.key, name.part); }

  Keys keys;
  std::vector<Name> names;

 private:
  Sightings seen_;
};

// The values of any number of Features. The strings point into the records.
struct Gathered {
  Buffer<int64_t> ints;
  Buffer<float> floats;
  std::vector<Bytes> strings;

  // `limit` is the end of the buffer in which the Feature lies.
  [[gnu::always_inline]] Count append(const Value& feature, const uint8_t* limit) {
    size_t a = ints.size(), b = floats.size(), c = strings.size();
    auto restart = [&] { ints.truncate(a), floats.truncate(b), strings.resize(c); };
    Kind last = each_list(feature, restart, [&](Kind kind, Bytes list) {
      each_run(kind, list, [&](Bytes run) {
        if (kind == kInt64)
          ints.commit(decode_varints(run, limit, ints.room(run.size() + kVarintSlack)));
        else if (kind == kFloat)
          copy(floats.extend(run.size() / 4), run.data(), run.size());
        else
          strings.push_back(run);
      });
    });
    return {last, ints.size() + floats.size() + strings.size() - a - b - c};
  }

  void clear() { ints.truncate(0), floats.truncate(0), strings.clear(); }
};

// By the rules of Python's decoder: no surrogates, and no longer spelling than is needed.
inline bool is_utf8(Bytes data) {
  for (size_t at = 0; at < data.size();) {
    if (data.size() - at >= 8 && !(load<uint64_t>(&data[at]) & 0x8080808080808080)) {
      at += 8;
      continue;
    }
    uint8_t lead = data[at++];
    if (lead < 0x80) continue;
    size_t more = std::countl_one(lead) - 1;
    if (more < 1 || more > 3 || more > data.size() - at) return false;
    uint32_t code = lead & 0x3F >> more;
    for (size_t i = 0; i < more; ++i, ++at) {
      if (data[at] >> 6 != 2) return false;
      code = code << 6 | (data[at] & 0x3F);
    }
    constexpr uint32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
    if (code < kLeast[more] || code > 0x10FFFF || code >> 11 == 0xD800 >> 11) return false;
  }
  return true;
}

}  // namespace seqfeed
