#include "tests/emulator/isa/meanings.hpp"

#include <algorithm>

namespace emulator {

void add(Table& table, std::string_view names, const Meaning& meaning, std::string_view suffix) {
  for (std::size_t start = 0; start < names.size();) {
    const std::size_t end = std::min(names.find(", ", start), names.size());
    std::string name{names.substr(start, end - start)};
    if (const auto star = name.find('*'); star != std::string::npos) name.replace(star, 1, suffix);
    if (!table.emplace(name, meaning).second) die(name + " has two meanings");
    start = end + 2;
  }
}

void add(Table& table, std::initializer_list<Row> rows, std::string_view suffix) {
  for (const Row& row : rows) add(table, row.names, row.handler, suffix);
}

bool has_no_effect(std::string_view name) {
  static constexpr std::string_view kPrefixes[] = {
      "s_wait",          "s_delay_alu", "s_clause",   "s_setprio", "s_set_inst_prefetch",
      "s_inst_prefetch", "s_prefetch",  "s_dcache_",  "s_icache_", "s_barrier_signal",
      "v_nop",           "buffer_gl",   "buffer_inv", "buffer_wb", "global_inv",
      "global_wb",       "s_singleuse"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace emulator
