#pragma once

// Reads an exported folder, and checks every index and size in it.

#include <charconv>
#include <filesystem>
#include <fstream>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string_view>

#include "graph/repro/case.hpp"

namespace repro::exported {

class Reader {
 public:
  /// Throws std::runtime_error, with the file and the line, if the folder is damaged or of a later version.
  static Case read(const std::filesystem::path& folder) { return Reader{folder}.read_all(); }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{1} << 48;
  static constexpr std::size_t kMostNesting = 1000;

  /// A file that is read from front to back.
  struct File {
    explicit File(std::filesystem::path name) : path{std::move(name)} {
      std::error_code error;
      left = std::filesystem::file_size(path, error);
      if (!error) stream.open(path, std::ios::binary);
      if (!stream.is_open())
        throw std::runtime_error{"cannot read " + path.string() + (error ? ": " + error.message() : "")};
    }

    std::filesystem::path path;
    std::ifstream stream;
    std::uintmax_t left = 0;
  };

  explicit Reader(const std::filesystem::path& folder)
      : folder_{folder}, text_{folder / kGraphFile}, data_{folder / kDataFile} {}

  void require(bool holds, const std::string& complaint) const {
    if (!holds) throw std::runtime_error{text_.path.string() + ", line " + std::to_string(line_) + ": " + complaint};
  }

  /// Moves to the next line that is not blank or a comment, and returns its first word.
  std::string next_line() {
    require(!has_word(), "there is too much on this line");
    for (std::string text; std::getline(text_.stream, text);) {
      ++line_;
      words_ = std::istringstream{text.substr(0, text.find('#'))};
      if (has_word()) return word();
    }
    require(false, "the file is cut short");
    return {};
  }

  bool has_word() { return (words_ >> std::ws).peek() != std::char_traits<char>::eof(); }

  std::string word() {
    std::string text;
    require(static_cast<bool>(words_ >> text), "the line is cut short");
    return text;
  }

  void expect(const std::string& found, const std::string& wanted) const {
    require(found == wanted, "expected '" + wanted + "'");
  }

  std::uint64_t number_in(std::string_view text, std::uint64_t most, int base = 10) const {
    std::uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    require(error == std::errc{} && stop == end && value <= most, "expected a number up to " + std::to_string(most));
    return value;
  }

  std::size_t number(std::uint64_t most = kMostBytes) { return number_in(word(), most); }
  unsigned small_number() { return static_cast<unsigned>(number(std::numeric_limits<unsigned>::max())); }
  char byte_in(const std::string& text, std::size_t at) const {
    require(at + 2 <= text.size(), "a byte takes two hexadecimal digits");
    return static_cast<char>(number_in(std::string_view{text}.substr(at, 2), 255, 16));
  }

  template <class Kind, class Names>
  Kind kind_among(const Names& names) {
    const auto found = std::find(names.begin(), names.end(), word());
    require(found != names.end(), "this kind is unknown");
    return static_cast<Kind>(found - names.begin());
  }

  /// A module's index and one of its symbols, in which %XX stands for a byte.
  template <class Owner>
  void read_symbol(Owner& owner) {
    owner.module = number();
    require(owner.module < case_.modules.size(), "there is no such module");
    const std::string text = word();
    for (std::size_t at = 0; at < text.size(); at += text[at] == '%' ? 3 : 1)
      owner.symbol += text[at] == '%' ? byte_in(text, at + 1) : text[at];
  }

  /// BUFFER+OFFSET, with room for `bytes`.
  Address address_in(const std::string& text, std::size_t bytes) const {
    const std::size_t plus = text.find('+');
    require(plus != std::string::npos, "expected BUFFER+OFFSET");
    const Address address{number_in(text.substr(0, plus), kMostBytes), number_in(text.substr(plus + 1), kMostBytes)};
    require(address.buffer < case_.buffers.size(), "there is no such buffer");
    require(address.offset + bytes <= case_.buffers[address.buffer].size, "this lies outside its buffer");
    return address;
  }

  /// The rest of the line is the pointers, each as AT=BUFFER+OFFSET.
  Value value_of(Bytes bytes) {
    Value value{std::move(bytes), {}};
    while (has_word()) {
      const std::string text = word();
      const std::size_t equals = text.find('=');
      require(equals != std::string::npos, "expected AT=BUFFER+OFFSET");
      value.pointers.push_back({number_in(text.substr(0, equals), kMostBytes), address_in(text.substr(equals + 1), 0)});
      require(value.pointers.back().at + sizeof(void*) <= value.bytes->size(), "a pointer lies outside its value");
    }
    return value;
  }

  /// The line goes on with their number and their checksum.
  Bytes bytes_from(File& file) {
    const std::size_t size = number();
    require(size <= file.left, file.path.string() + " is cut short");
    std::string bytes(size, '\0');
    file.stream.read(bytes.data(), static_cast<std::streamsize>(size));
    file.left -= size;
    require(number_in(word(), UINT64_MAX, 16) == checksum_of(bytes), file.path.string() + " is damaged");
    return share(std::move(bytes));
  }

  void read_module() {
    expect(word(), std::to_string(case_.modules.size()));
    File file{folder_ / module_file(case_.modules.size())};
    case_.modules.push_back(bytes_from(file));
  }

  void read_buffer() {
    expect(word(), std::to_string(case_.buffers.size()));
    Buffer& buffer = case_.buffers.emplace_back();
    buffer.kind = kind_among<Buffer::Kind>(Buffer::kKindNames);
    buffer.size = number();
    require(buffer.size > 0, "a buffer cannot be empty");
    if (buffer.kind == Buffer::Kind::variable) read_symbol(buffer);
  }

  void read_range() {
    const std::string start = word();
    Value value = value_of(bytes_from(data_));
    const Address address = address_in(start, value.bytes->size());
    case_.buffers[address.buffer].ranges.push_back({address.offset, std::move(value)});
  }

  void read_edges(Step& step) {
    if (has_word()) expect(word(), "after");
    while (has_word()) {
      const std::size_t wanted = number();
      const auto found = std::partition_point(case_.steps.begin(), case_.steps.end(),
                                              [&](const Step& each) { return each.number < wanted; });
      require(found != case_.steps.end() && found->number == wanted, "there is no such earlier node");
      const auto index = static_cast<std::size_t>(found - case_.steps.begin());
      require(step.after.empty() || step.after.back() < index, "the edges must ascend");
      step.after.push_back(index);
    }
  }

  /// Returns the number of arguments.
  std::size_t read_launch(Step& step) {
    read_symbol(step);
    expect(word(), "grid");
    for (unsigned& extent : step.grid) extent = small_number();
    expect(word(), "block");
    for (unsigned& extent : step.block) extent = small_number();
    expect(word(), "shared");
    step.shared_bytes = small_number();
    expect(word(), "arguments");
    return number();
  }

  void read_condition(Step& step) {
    const std::string start = word();
    step.condition_bytes = number(sizeof(std::uint64_t));
    step.condition = address_in(start, step.condition_bytes);
    expect(word(), "most");
    step.most_passes = small_number();
    require(++depth_ <= kMostNesting, "conditionals nest more than " + std::to_string(kMostNesting) + " deep");
  }

  void read_step() {
    Step step;
    step.number = number();
    require(case_.steps.empty() || case_.steps.back().number < step.number, "the nodes' numbers must ascend");
    step.kind = kind_among<Step::Kind>(Step::kKindNames);
    const std::size_t arguments = step.is_launch() ? read_launch(step) : 0;
    if (step.opens()) read_condition(step);
    if (step.kind == Step::Kind::end) require(depth_-- > 0, "no conditional is open");
    read_edges(step);
    while (step.arguments.size() < arguments) {
      expect(next_line(), "argument");
      const std::string digits = word();
      std::string bytes;
      for (std::size_t at = 0; at < digits.size(); at += 2) bytes += byte_in(digits, at);
      step.arguments.push_back(value_of(share(std::move(bytes))));
    }
    case_.steps.push_back(std::move(step));
  }

  Case read_all() {
    expect(next_line(), kFormatName);
    const std::size_t version = number();
    require(version == kFormatVersion, "the format is version " + std::to_string(version) +
                                           ", and this program reads version " + std::to_string(kFormatVersion));
    expect(next_line(), "target");
    case_.target = word();
    expect(next_line(), "most-nodes");
    case_.most_nodes = number();
    require(case_.most_nodes > 0, "a graph needs room for a node");
    std::string first = next_line();
    for (; first == "module"; first = next_line()) read_module();
    for (; first == "buffer"; first = next_line()) read_buffer();
    for (; first == "data"; first = next_line()) read_range();
    for (; first == "node"; first = next_line()) read_step();
    expect(first, "done");
    require(depth_ == 0, "a conditional has no end");
    return std::move(case_);
  }

  std::filesystem::path folder_;
  File text_, data_;
  std::istringstream words_;
  std::size_t line_ = 0;
  std::size_t depth_ = 0;
  Case case_;
};

}  // namespace repro::exported
