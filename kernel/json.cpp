#include "json.h"

#include <charconv>
#include <cmath>
#include <tuple>

namespace seqfeed {
namespace {

class Writer {
 public:
  Writer(Buffer<uint8_t>& out, const Keys& scalars) : out_(out), scalars_(scalars) {}

  void line(Bytes record) {
    size_t start = out_.size();
    try {
      example(record);
    } catch (const Malformed&) {
      out_.truncate(start);
      put("{\"$record\":"), value(record), put("}");
    }
    put("\n");
  }

 private:
  void example(Bytes record) {
    limit_ = record.data() + record.size();
    entries_.read(record);
    std::ranges::sort(entries_.names, [&](auto a, auto b) {
      return std::tie(entries_.keys[a.key], a.part) < std::tie(entries_.keys[b.key], b.part);
    });
    put("{");
    for (auto name : entries_.names) {
      const std::string& stored = entries_.keys[name.key];
      Bytes key{reinterpret_cast<const uint8_t*>(stored.data()), stored.size()};
      put("\""), escaped(key, !is_utf8(key));
      put(name.part == kLists && entries_.find({name.key, kContext}) ? "[]\":" : "\":");
      if (name.part == kContext) {
        feature(*entries_.find(name), scalars_.find(key) != Keys::kAbsent, "null");
      } else {
        put("[");
        entries_.find(name)->each_step([&](const Value& step) { feature(step, false, "[]"), put(","); });
        close("]");
      }
      put(",");
    }
    close("}");
  }

  void feature(const Value& feature, bool scalar, std::string_view without_kind) {
    values_.clear();
    Count count = values_.append(feature, limit_);
    if (count.kind == kNoKind) return put(without_kind);
    scalar &= count.values == 1;
    if (!scalar) put("[");
    for (int64_t each : values_.ints.span()) number(each), put(",");
    for (float each : values_.floats.span()) value(each), put(",");
    for (Bytes each : values_.strings) value(each), put(",");
    close(scalar ? "" : "]");
  }

  template <class T>
  std::string_view number(T value) {
    char* at = reinterpret_cast<char*>(out_.room(32));
    size_t size = std::to_chars(at, at + 32, value).ptr - at;
    out_.commit(size);
    return {at, size};
  }

  void value(float value) {
    if (std::isnan(value)) return put("{\"$float\":\"NaN\"}");
    if (std::isinf(value)) return put(value > 0 ? "{\"$float\":\"Infinity\"}" : "{\"$float\":\"-Infinity\"}");
    // Readers round to a double first. For this one float, its shortest digits do not survive that.
    // And those of a large whole number would be another whole number, which records cannot hold.
    float size = std::abs(value);
    bool fragile = size == 7.038531e-26f || (size > 0x1p24f && size <= 0x1p64f);
    std::string_view digits = fragile ? number(double(value)) : number(value);
    if (digits.find_first_of(".e") == digits.npos) put(".0");
  }

  void value(Bytes data) {
    if (is_utf8(data)) return put("\""), escaped(data, false), put("\"");
    constexpr char kDigits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    put("{\"$base64\":\"");
    for (size_t at = 0; at < data.size(); at += 3) {
      size_t size = std::min<size_t>(3, data.size() - at);
      uint32_t bits = 0;
      for (size_t i = 0; i < size; ++i) bits |= data[at + i] << (16 - 8 * i);
      uint8_t* to = out_.extend(4);
      for (size_t i = 0; i < 4; ++i) to[i] = i <= size ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
    }
    put("\"}");
  }

  // In `binary` text, a byte above 127 becomes a lone surrogate, as in Python's file names.
  void escaped(Bytes data, bool binary) {
    constexpr std::string_view kSpecial = "\"\\\n\r\t\b\f", kLetters = "\"\\nrtbf";
    for (uint8_t byte : data) {
      if (byte >= 0x20 && byte != '"' && byte != '\\' && !(binary && byte >= 0x80)) {
        out_.push(byte);
      } else if (size_t at = kSpecial.find(char(byte)); at != kSpecial.npos) {
        put("\\"), out_.push(kLetters[at]);
      } else {
        put(byte < 0x80 ? "\\u00" : "\\udc");
        for (int digit : {byte >> 4, byte & 15}) out_.push("0123456789abcdef"[digit]);
      }
    }
  }

  void put(std::string_view text) { copy(out_.extend(text.size()), text.data(), text.size()); }

  void close(std::string_view bracket) {
    if (out_[out_.size() - 1] == ',') out_.truncate(out_.size() - 1);
    put(bracket);
  }

  Buffer<uint8_t>& out_;
  const Keys& scalars_;
  const uint8_t* limit_ = nullptr;
  Entries entries_;
  Gathered values_;
};

}  // namespace

Divided<uint8_t> json_lines(const Texts& records, const Keys& scalars) {
  Divided<uint8_t> out;
  Writer writer(out.values, scalars);
  out.offsets.push(0);
  for (size_t i = 0; i < records.size(); ++i) writer.line(records[i]), out.offsets.push(out.values.size());
  return out;
}

}  // namespace seqfeed
