#include "survey.h"

#include <algorithm>

namespace seqfeed {
namespace {

struct TooManyFeatures {};

Kind observe(Observed& observed, const Value& feature) {
  auto [kind, values] = count_values(feature);
  if (!observed.has_values && (values || observed.kind == kNoKind)) observed.kind = kind;
  observed.has_values |= values > 0;
  observed.fewest = std::min(observed.fewest, values);
  observed.most = std::max(observed.most, values);
  return kind;
}

}  // namespace

void Survey::add_record(Bytes record) {
  seen_.next_record();
  present_.clear();
  Outline outline = each_entry(record, true, [&](Part part, const Entry& entry) {
    int id = keys_.add(entry.key);
    if (2 * keys_.size() > observed_.size()) {
      seen_.resize(keys_.size());
      observed_.resize(2 * keys_.size());
      if (keys_.size() > max_features_) throw TooManyFeatures{};
    }
    if (seen_.note(id, part, entry.value)) present_.emplace_back(id, part);
  });
  if (outline.foreign()) throw Malformed{};
  for (auto [id, part] : present_) {
    Observed& observed = observed_[2 * id + part];
    const Value& value = *seen_.find(id, part);
    if (part == kLists) value.each_step([&](const Value& step) { observe(observed, step); });
    observed.with_kind += part == kLists || observe(observed, value) != kNoKind;
    ++observed.records;
  }
}

bool Survey::add(const Texts& sample) {
  for (size_t i = 0; i < sample.size(); ++i) {
    try {
      add_record(sample[i]);
      ++records;
    } catch (const Malformed&) {
      ++unreadable;
    } catch (const TooManyFeatures&) {
      return false;
    }
  }
  return true;
}

}  // namespace seqfeed
