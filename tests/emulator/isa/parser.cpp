// Turns the disassembler's text into an Instruction. Encodings and generations differ here, so that the tables of
// meanings need one entry for each operation.

#include <algorithm>
#include <bit>
#include <map>

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

using std::string_view;

bool contains(string_view text, string_view part) { return text.find(part) != string_view::npos; }

bool strip(string_view& text, string_view prefix, string_view suffix = "") {
  if (!text.starts_with(prefix) || !text.ends_with(suffix)) return false;
  text = text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
  return true;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

i64 integer(string_view text) { return static_cast<i64>(std::strtoull(std::string{text}.c_str(), nullptr, 0)); }

/// Splits at any of `separators`, except inside brackets.
std::vector<string_view> split(string_view text, string_view separators) {
  std::vector<string_view> words;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (depth == 0 && separators.find(text[at]) != string_view::npos)) {
      if (at > start) words.push_back(text.substr(start, at - start));
      start = at + 1;
    } else {
      depth += (text[at] == '[' || text[at] == '(') - (text[at] == ']' || text[at] == ')');
    }
  }
  return words;
}

/// The name under which the tables know an instruction.
std::string canonical(string_view mnemonic) {
  for (const string_view encoding : {"_dpp", "_sdwa", "_e32", "_e64"}) strip(mnemonic, "", encoding);
  static constexpr std::pair<string_view, string_view> kRenamed[] = {{"v_dual_", "v_"},
                                                                     {"v_s_", "v_"},
                                                                     {"_num_", "_"},
                                                                     {"_nc_", "_"},
                                                                     {"_not0", "n1"},
                                                                     {"_not1", "n2"},
                                                                     {"add_co_ci", "addc_co"},
                                                                     {"sub_co_ci", "subb_co"},
                                                                     {"subrev_co_ci", "subbrev_co"},
                                                                     {"v_mad_co_", "v_mad_"},
                                                                     {"ds_read", "ds_load"},
                                                                     {"ds_write", "ds_store"},
                                                                     {"_2addr_stride64", "2st64"},
                                                                     {"_2addr", "2"},
                                                                     {"pk_rtz", "pkrtz"}};
  std::string name{mnemonic};
  const auto replace = [&](string_view from, string_view to) {
    if (const auto at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  };
  for (const auto& [from, to] : kRenamed) replace(from, to);
  if (name.starts_with("s_")) {
    replace("_co_", "_");
    // Scalar float arithmetic is the vector instruction with a scalar destination.
    if ((contains(name, "_f32") || contains(name, "_f16")) && !name.starts_with("s_cmp")) name[0] = 'v';
  }
  return name;
}

Operand registers(Operand::Kind kind, int index, int count = 1) {
  return {.kind = kind, .index = index, .count = count};
}

Operand integer_constant(u64 value) {
  return {.as_16 = static_cast<u32>(value), .as_32 = static_cast<u32>(value), .as_64 = value, .as_f64 = value};
}

Operand number(string_view text) {
  if (contains(text, ".")) {
    const f64 value = std::strtod(std::string{text}.c_str(), nullptr);
    return {.as_16 = to_bits(static_cast<f16>(value)),
            .as_32 = to_bits(static_cast<f32>(value)),
            .as_64 = to_bits(value),
            .as_f64 = to_bits(value)};
  }
  Operand operand = integer_constant(integer(text));
  // A literal has 32 bits, which are the high half of a float64.
  if (text.starts_with("0x") && operand.as_64 >> 32 == 0) operand.as_f64 <<= 32;
  return operand;
}

Operand plain_operand(string_view text) {
  if (is_digit(text[0]) || text[0] == '-') return number(text);
  if (text == "off" || text == "null" || text.ends_with(')')) return {};
  if (text == "src_scc") return {.kind = Operand::scc};
  if (text == "src_shared_base") return integer_constant(kSharedBase);
  if (text == "src_private_base") return integer_constant(kPrivateBase);
  static constexpr std::pair<string_view, int> kNamed[] = {
      {"vcc", kVcc}, {"exec", kExec}, {"m0", kM0}, {"flat_scratch", kFlatScratch}};
  for (const auto& [name, index] : kNamed) {
    if (text.starts_with(name)) return registers(Operand::scalar, index + text.ends_with("_hi"));
  }
  static constexpr std::tuple<string_view, Operand::Kind, int> kFiles[] = {{"v", Operand::vector, 0},
                                                                           {"a", Operand::vector, kAccumulators},
                                                                           {"s", Operand::scalar, 0},
                                                                           {"ttmp", Operand::scalar, kTtmp}};
  for (const auto& [prefix, kind, base] : kFiles) {
    string_view range = text;
    if (!strip(range, prefix) || range.empty()) continue;
    if (!strip(range, "[", "]") && !is_digit(range[0])) continue;
    const auto ends = split(range, ":");
    const int first = integer(ends.front());
    return registers(kind, base + first, integer(ends.back()) - first + 1);
  }
  throw Fault{"unknown operand {}", text};
}

void select_half(Operand& operand, bool high) {
  operand.shift = high ? 16 : 0;
  operand.bits = 16;
  operand.preserve = true;
}

Operand parse_operand(string_view text) {
  const bool negate = strip(text, "neg(", ")") || (text.size() > 1 && !is_digit(text[1]) && strip(text, "-"));
  const bool absolute = strip(text, "|", "|");
  const bool sign_extend = strip(text, "sext(", ")");
  const bool high = strip(text, "", ".h");
  strip(text, "", ".l");
  Operand operand = plain_operand(text);
  operand.negate = negate;
  operand.absolute = absolute;
  operand.sign_extend = sign_extend;
  if (high) select_half(operand, true);
  return operand;
}

/// The words after the operands. Each must be taken, so that none is ignored by mistake.
class Modifiers {
 public:
  bool add(string_view word) {
    static constexpr string_view kFlags[] = {"glc", "slc",   "dlc",   "sc0",        "sc1",
                                             "nt",  "offen", "clamp", "row_mirror", "row_half_mirror"};
    const auto parts = split(word, ":");
    if (parts.size() == 1 && std::ranges::find(kFlags, word) == std::end(kFlags)) return false;
    values_[parts.front()] = parts.back();
    return true;
  }

  std::optional<string_view> take(string_view name) {
    const auto node = values_.extract(name);
    return node.empty() ? std::nullopt : std::optional{node.mapped()};
  }

  i64 take_integer(string_view name, i64 otherwise = 0) {
    const auto value = take(name);
    return value ? integer(*value) : otherwise;
  }

  std::vector<int> take_list(string_view name) {
    string_view value = take(name).value_or("[]");
    strip(value, "[", "]");
    std::vector<int> list;
    for (const string_view item : split(value, ",")) list.push_back(integer(item));
    return list;
  }

  /// A list of flags, with the first as bit 0.
  u32 take_bits(string_view name, u32 otherwise = 0) {
    const std::vector<int> list = take_list(name);
    u32 bits = 0;
    for (std::size_t at = 0; at < list.size(); ++at) bits |= list[at] << at;
    return list.empty() ? otherwise : bits;
  }

  void finish() {
    // There are no caches to control, and a buffer instruction's operands show whether it has an offset.
    for (const string_view name : {"glc", "slc", "dlc", "sc0", "sc1", "nt", "th", "scope", "offen"}) take(name);
    if (!values_.empty()) throw Fault{"unknown modifier {}", values_.begin()->first};
  }

 private:
  std::map<string_view, string_view> values_;
};

/// The lane that `lane` reads, or -1. A row is 16 lanes.
using Pattern = int (*)(int lane, int n);
constexpr std::pair<string_view, Pattern> kDppPatterns[] = {
    {"row_shl", [](int lane, int n) { return lane % 16 + n < 16 ? lane + n : -1; }},
    {"row_shr", [](int lane, int n) { return lane % 16 >= n ? lane - n : -1; }},
    {"row_ror", [](int lane, int n) { return (lane & ~15) | ((lane - n) & 15); }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_xmask", [](int lane, int n) { return lane ^ n; }},
    {"row_share", [](int lane, int n) { return (lane & ~15) | n; }},
    {"row_newbcast", [](int lane, int n) { return (lane & ~15) | n; }},
    {"row_bcast", [](int lane, int n) { return (lane & ~n) - 1; }},
    {"wave_shl", [](int lane, int) { return lane < 63 ? lane + 1 : -1; }},
    {"wave_shr", [](int lane, int) { return lane - 1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) & 63; }},
    {"wave_ror", [](int lane, int) { return (lane - 1) & 63; }}};

void apply_dpp(Instruction& instruction, Modifiers& modifiers) {
  Dpp& dpp = instruction.dpp.emplace();
  for (const auto& [name, pattern] : kDppPatterns) {
    const auto value = modifiers.take(name);
    for (int lane = 0; value && lane < 64; ++lane) dpp.source[lane] = pattern(lane, integer(*value));
  }
  for (const string_view name : {"quad_perm", "dpp8"}) {
    const std::vector<int> order = modifiers.take_list(name);
    const int group = order.size();
    for (int lane = 0; group > 0 && lane < 64; ++lane) dpp.source[lane] = lane - lane % group + order[lane % group];
    if (group == 8) dpp.zero_if_missing = true;
  }
  const i64 rows = modifiers.take_integer("row_mask", 15), banks = modifiers.take_integer("bank_mask", 15);
  for (int lane = 0; lane < 64; ++lane)
    dpp.enabled |= static_cast<u64>(rows >> lane / 16 & banks >> lane / 4 % 4 & 1) << lane;
  if (modifiers.take("bound_ctrl")) dpp.zero_if_missing = true;
  dpp.fetch_inactive = modifiers.take_integer("fi") != 0;
  const auto is_vector = [](const Operand& operand) { return operand.kind == Operand::vector; };
  std::find_if(instruction.operands.begin() + 1, instruction.operands.end(), is_vector)->permuted = true;
}

/// Sub-dword addressing: each operand is a byte or a half of its register.
void apply_sdwa(Instruction& instruction, Modifiers& modifiers, bool has_carry) {
  const auto select = [&](std::size_t index, string_view name) {
    string_view part = modifiers.take(name).value_or("DWORD");
    const int bits = strip(part, "BYTE_") ? 8 : strip(part, "WORD_") ? 16 : 32;
    if (bits == 32) return;
    instruction.operands.at(index).bits = bits;
    instruction.operands.at(index).shift = bits * integer(part);
  };
  select(0, "dst_sel");
  select(1 + has_carry, "src0_sel");
  select(2 + has_carry, "src1_sel");
  const auto unused = modifiers.take("dst_unused");
  instruction.operands[0].preserve = unused == "UNUSED_PRESERVE";
  instruction.operands[0].sign_extend = unused == "UNUSED_SEXT";
}

const Meaning* meaning_of(const std::string& name) {
  static const Table& table = *new Table{[] {
    Table all;
    for (const auto add_family : {add_control, add_scalar, add_integer, add_floating, add_comparisons, add_cross_lane,
                                  add_memory, add_matrix}) {
      add_family(all);
    }
    return all;
  }()};
  const auto found = table.find(name);
  if (found == table.end()) throw Fault{"unknown instruction {}", name};
  return &found->second;
}

/// Two operations that both read their sources before either writes. The first one's result waits in the spare
/// register.
Instruction together(Instruction first, Instruction second) {
  static const Meaning& run_parts = *new Meaning{[](Wave& wave, const Instruction& whole) {
    for (const Instruction& part : whole.parts) (*part.meaning)(wave, part);
  }};
  const Operand spare = registers(Operand::vector, kSpare);
  Instruction move{.meaning = meaning_of("v_mov_b32"), .operands = {std::exchange(first.operands[0], spare), spare}};
  return {.meaning = &run_parts, .parts = {std::move(first), std::move(second), std::move(move)}};
}

/// A packed instruction is the plain one, once for each half.
Instruction unpack(const Instruction& packed, const std::string& name, Modifiers& modifiers) {
  const u32 selected[] = {modifiers.take_bits("op_sel"), modifiers.take_bits("op_sel_hi", 7)};
  const u32 negated[] = {modifiers.take_bits("neg_lo"), modifiers.take_bits("neg_hi")};
  const auto select = [&](Operand& operand, bool high) {
    if (contains(name, "16")) return select_half(operand, high);
    operand.index += high;
  };
  Instruction halves[] = {packed, packed};
  for (const int high : {0, 1}) {
    std::vector<Operand>& operands = halves[high].operands;
    halves[high].meaning = meaning_of("v_" + name.substr(std::size("v_pk")));
    select(operands[0], high != 0);
    if (name == "v_pk_mov_b32") {
      operands[1] = operands[1 + high];
      select(operands[1], (selected[0] >> high & 1) != 0);
      continue;
    }
    for (std::size_t source = 0; source + 1 < operands.size(); ++source) {
      select(operands[source + 1], (selected[high] >> source & 1) != 0);
      operands[source + 1].negate = (negated[high] >> source & 1) != 0;
    }
  }
  return together(halves[0], halves[1]);
}

/// op_sel picks a half for each source, and then for the destination.
void select_halves(Instruction& instruction, const std::string& name, Modifiers& modifiers) {
  std::vector<Operand>& operands = instruction.operands;
  const std::vector<int> high = modifiers.take_list("op_sel");
  if (contains(name, "_mix")) {
    const u32 is_half = modifiers.take_bits("op_sel_hi");
    for (int source = 0; source < 3; ++source) {
      operands[source + 1].from_half = (is_half >> source & 1) != 0;
      if (operands[source + 1].from_half) select_half(operands[source + 1], !high.empty() && high[source] != 0);
    }
    if (name.ends_with("f16")) select_half(operands[0], contains(name, "mixhi"));
    return;
  }
  for (std::size_t at = 0; at < high.size(); ++at) {
    if (high[at] != 0) select_half(operands.at(at + 1 == high.size() ? 0 : at + 1), true);
  }
}

/// Adds the operands that the assembler leaves out.
void complete_operands(std::vector<Operand>& operands, const std::string& name) {
  if (operands.empty()) return;
  // A 16-bit result keeps the register's other half, except in CDNA's older instructions.
  if (chip().family != Family::cdna || (operands.size() > 3 && !contains(name, "legacy"))) operands[0].preserve = true;
  for (const string_view accumulates :
       {"fmac_", "_mac_", "dot2c_", "dot2acc_", "dot4c_", "s_addk", "s_mulk", "s_bitset", "s_cmov"}) {
    if (contains(name, accumulates)) operands.push_back(operands[0]);
  }
  if (name == "v_cndmask_b32" && operands.size() == 3) operands.push_back(registers(Operand::scalar, kVcc));
  if (name.starts_with("v_cmpx") && operands.size() == 2) operands.insert(operands.begin(), Operand{});
}

Instruction parse_single(string_view text) {
  const std::vector<string_view> words = split(text, " ,\t\n");
  std::string name = canonical(words.at(0));
  if (has_no_effect(name)) return {.meaning = meaning_of("s_nop")};

  Instruction instruction;
  Modifiers modifiers;
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (!modifiers.add(words[at])) instruction.operands.push_back(parse_operand(words[at]));
  }
  complete_operands(instruction.operands, name);
  instruction.offset = modifiers.take_integer("offset");
  instruction.offset0 = modifiers.take_integer("offset0");
  instruction.offset1 = modifiers.take_integer("offset1");
  instruction.scale = static_cast<f32>(modifiers.take_integer("mul", 1)) / modifiers.take_integer("div", 1);
  if (modifiers.take("clamp")) {
    // Integers saturate, which is another operation.
    instruction.clamp = contains(name, "_f16") || contains(name, "_f32") || contains(name, "_f64");
    if (!instruction.clamp) name += " clamp";
  }
  if (words[0].ends_with("_dpp")) apply_dpp(instruction, modifiers);
  if (words[0].ends_with("_sdwa")) apply_sdwa(instruction, modifiers, contains(name, "_co_"));

  if (name.starts_with("v_pk_")) {
    instruction = unpack(instruction, name, modifiers);
  } else {
    instruction.meaning = meaning_of(name);
    if (name.starts_with("v_permlane")) instruction.op_sel = modifiers.take_bits("op_sel");
    if (contains(name, "_iu8")) instruction.neg_lo = modifiers.take_bits("neg_lo");
    if (!name.starts_with("v_dot") && !name.starts_with("v_wmma")) select_halves(instruction, name, modifiers);
  }
  modifiers.finish();
  return instruction;
}

}  // namespace

Instruction parse(string_view text) {
  const auto join = text.find("::");
  if (join == string_view::npos) return parse_single(text);
  return together(parse_single(text.substr(0, join)), parse_single(text.substr(join + 2)));
}

}  // namespace emulator
