// The structure of Example and SequenceExample, with protobuf's rules for repeated fields.
#pragma once

#include <string_view>

#include "wire.h"

namespace seqfeed {

// These are also the field numbers within Feature.
enum Kind : uint32_t { kNoKind, kBytes, kFloat, kInt64 };

// An Example's features and a SequenceExample's context are the same on the wire.
enum Part : uint32_t { kContext, kLists };

inline std::string_view text(Bytes data) {
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

inline Bytes bytes_of(std::string_view value) {
  return {reinterpret_cast<const uint8_t*>(value.data()), value.size()};
}

// A Feature or FeatureList. A map entry may hold its value in several pieces, which merge.
struct Value {
  Bytes data;  // The only piece or, if `scattered`, the whole entry.
  bool scattered = false;

  template <class Visit>
  [[gnu::always_inline]] void each_piece(Visit&& visit) const {
    if (scattered) [[unlikely]]
      each_field(data, 2, visit);
    else
      visit(data);
  }

  // Calls `visit` with each Feature of a FeatureList.
  template <class Visit>
  void each_step(Visit&& visit) const {
    each_piece([&](Bytes list) {
      each_field(list, 1, [&](Bytes step) __attribute__((always_inline)) { visit(Value{step}); });
    });
  }
};

struct Entry {
  Bytes key;
  Value value;
  bool has_value = false;  // Every writer gives an entry one, even if it is empty.
  bool unknown = false;    // It has another field.
};

[[gnu::always_inline]] inline Entry read_entry(Bytes data) {
  Entry entry;
  int pieces = 0;
  for (Cursor in(data); !in.done();) {
    uint32_t found = in.next_tag();
    if (found == tag(1, kDelimited)) {
      entry.key = in.delimited();
      if (in.done()) break;
      found = in.next_tag();  // Nearly always the value: a branch of its own predicts that.
    }
    if (found == tag(2, kDelimited))
      entry.value.data = in.delimited(), ++pieces;
    else if (found == tag(1, kDelimited))
      entry.key = in.delimited();
    else
      in.skip(found), entry.unknown = true;
  }
  entry.has_value = pieces > 0;
  if (pieces > 1) entry.value = {data, true};
  return entry;
}

// What a record has at its top level.
struct Outline {
  bool has[2] = {false, false};  // By Part.
  bool has_feature = false;
  bool unknown = false;  // It has a field that no Example has, which protobuf passes over.
  // Field 1 is a number, as in TensorBoard's events; or a message stands in the place of a key, as
  // in a ranking list.
  bool clash = false;

  // Protobuf takes other kinds of message for Examples without values.
  bool foreign() const { return (clash || unknown) && !has_feature; }
};

// Calls `visit(part, entry)` for each map entry. Of equal keys, the last one counts.
template <class Visit>
[[gnu::always_inline]] inline Outline each_entry(Bytes record, bool with_lists, Visit&& visit) {
  Outline outline;
  for (Cursor in(record); !in.done();) {
    uint32_t found = in.next_tag();
    if (found != tag(1, kDelimited) && found != tag(2, kDelimited)) [[unlikely]] {
      outline.unknown = true;
      outline.clash |= found >> 3 == 1;
      in.skip(found);
      continue;
    }
    Part part = found == tag(1, kDelimited) ? kContext : kLists;
    Cursor map(in.delimited());
    if (part == kLists && !with_lists) continue;
    outline.has[part] = true;
    while (!map.done()) {
      if (uint32_t field = map.next_tag(); field != tag(1, kDelimited)) [[unlikely]] {
        outline.unknown = true;
        map.skip(field);
        continue;
      }
      Entry entry = read_entry(map.delimited());
      if (entry.has_value) [[likely]] {
        outline.has_feature = true;
      } else {
        outline.unknown |= entry.unknown;
        outline.clash |= !entry.key.empty() && entry.key[0] < ' ';
      }
      visit(part, entry);
    }
  }
  return outline;
}

// Calls `visit(kind, list)` for each list in a Feature and returns the final kind. Lists of one
// kind add up; a list of another kind replaces them, which `restart` is told first.
template <class Restart, class Visit>
[[gnu::always_inline]] inline Kind each_list(const Value& feature, Restart&& restart,
                                             Visit&& visit) {
  Kind kind = kNoKind;
  feature.each_piece([&](Bytes piece) __attribute__((always_inline)) {
    for (Cursor in(piece); !in.done();) {
      uint32_t found = in.next_tag();
      if ((found & 7) != kDelimited || found >> 3 > kInt64) [[unlikely]] {
        in.skip(found);
        continue;
      }
      if (kind != kNoKind && kind != found >> 3) [[unlikely]] restart();
      kind = Kind(found >> 3);
      visit(kind, in.delimited());
    }
  });
  return kind;
}

// Calls `visit` with each string, or each run of encoded numbers. An unpacked number is a run of one.
template <class Visit>
[[gnu::always_inline]] inline void each_run(Kind kind, Bytes list, Visit&& visit) {
  for (Cursor in(list); !in.done();) {
    uint32_t found = in.next_tag();
    Bytes run;
    if (found == tag(1, kDelimited)) [[likely]] {
      run = in.delimited();
      if (kind == kFloat && run.size() % 4) throw Malformed{};
      if (kind == kInt64 && !run.empty() && run.back() >= 0x80) throw Malformed{};
    } else if (found == tag(1, kFixed32) && kind == kFloat) {
      run = in.bytes(4);
    } else if (found == tag(1, kVarint) && kind == kInt64) {
      run = in.rest();
      in.varint();
      run = run.first(run.size() - in.left());
    } else {
      in.skip(found);
      continue;
    }
    visit(run);
  }
}

// The values of a Feature that is laid out as every writer does it: one short run in one list.
// Anything else gives an empty run, and is for `each_list` and `each_run`.
[[gnu::always_inline]] inline Bytes sole_run(const Value& feature, Kind kind) {
  Bytes data = feature.data;
  if (feature.scattered || data.size() - 5 > 124) return {};
  uint32_t size = data.size();
  uint32_t head = tag(kind, kDelimited) | (size - 2) << 8 | tag(1, kDelimited) << 16 | (size - 4) << 24;
  bool whole = kind == kFloat ? size % 4 == 0 : kind != kInt64 || data.back() < 0x80;
  return load<uint32_t>(data.data()) == head && whole ? data.subspan(4) : Bytes{};
}

struct Count {
  Kind kind;
  size_t values;
};

inline Count count_values(const Value& feature) {
  size_t values = 0;
  auto count = [&](Kind kind, Bytes run) {
    if (kind != kInt64)
      values += kind == kFloat ? run.size() / 4 : 1;
    else
      for (uint8_t byte : run) values += byte < 0x80;
  };
  if (Kind kind = Kind(feature.data.empty() ? 0 : feature.data[0] >> 3); kind - 1 < kInt64)
    if (Bytes run = sole_run(feature, kind); !run.empty()) return count(kind, run), Count{kind, values};
  Kind last = each_list(feature, [&] { values = 0; }, [&](Kind kind, Bytes list) {
    each_run(kind, list, [&](Bytes run) { count(kind, run); });
  });
  return {last, values};
}

}  // namespace seqfeed
