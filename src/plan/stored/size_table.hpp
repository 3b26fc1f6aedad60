#pragma once

#include "plan/stored/manifest.hpp"

namespace reprise::plan {

/// One segment's formulas in plan.json. A fixed size is a number, and any other is [an index into the table].
class SizeWriter {
 public:
  Json write(const ir::Size& size);
  /// Each entry refers only to earlier ones.
  const Json& table() const { return table_; }

 private:
  Json entry_for(const ir::Size& size);

  Json table_ = Json::array();
  std::map<std::tuple<Digest, std::int64_t, std::int64_t>, std::size_t> known_;
};

class SizeReader {
 public:
  SizeReader(const Json& table, std::size_t symbols);
  ir::Size read(const Json& json) const;

 private:
  ir::Size size_in(const Json& entry, std::size_t symbols) const;

  ir::Sizes table_;
};

}  // namespace reprise::plan
