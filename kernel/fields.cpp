#include "fields.h"

#include <charconv>

namespace seqfeed {
namespace {

bool is_break(uint8_t byte) { return byte == '\n' || byte == '\r'; }

// Writes at most as many bytes as the record has.
bool split(Bytes record, uint8_t delimiter, bool quotes, uint8_t* text, size_t& used,
           Buffer<int64_t>& ends) {
  size_t size = record.size(), to = used;
  for (size_t at = 0; size && at <= size; ++at) {
    while (quotes && at < size && is_break(record[at])) ++at;
    if (quotes && at < size && record[at] == '"') {
      for (++at;; text[to++] = record[at++]) {
        if (at == size) return false;
        if (record[at] == '"' && (++at == size || record[at] != '"')) break;
      }
      if (at < size && record[at] != delimiter) return false;
    }
    for (uint8_t byte; at < size && (byte = record[at]) != delimiter; ++at) {
      if (byte <= '"' && (is_break(byte) || (quotes && byte == '"'))) return false;
      text[to++] = byte;
    }
    ends.push(to);
  }
  used = to;
  return true;
}

template <class T>
bool read(Bytes text, T& value) {
  // from_chars would also take "nan(1)".
  if (text.empty() || text.back() < '0' || text.back() > '9') return false;
  const char* begin = reinterpret_cast<const char*>(text.data());
  if constexpr (requires { std::from_chars(begin, begin, value); }) {  // Not all read reals.
    auto [end, error] = std::from_chars(begin, begin + text.size(), value);
    return error == std::errc() && end == begin + text.size();
  }
  return false;
}

}  // namespace

Fields split_fields(const Texts& records, uint8_t delimiter, bool quotes) {
  Fields out;
  out.texts.offsets.push(0);
  out.offsets.push(0);
  size_t used = 0;
  for (size_t row = 0; row < records.size(); ++row) {
    Bytes record = records[row];
    Buffer<uint8_t>& text = out.texts.values;
    text.extend(record.size());
    if (!split(record, delimiter, quotes, text.data(), used, out.texts.offsets)) break;
    text.truncate(used);
    out.offsets.push(out.texts.offsets.size() - 1);
  }
  return out;
}

template <class T>
Numbers<T> read_numbers(const Texts& texts) {
  Numbers<T> out;
  T* values = out.values.extend(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    if (read(texts[i], values[i])) continue;
    values[i] = 0;
    out.unread.push(i);
  }
  return out;
}

template Numbers<int64_t> read_numbers(const Texts&);
template Numbers<double> read_numbers(const Texts&);

}  // namespace seqfeed
