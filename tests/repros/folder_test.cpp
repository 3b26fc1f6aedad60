// Writing and reading an export's files.

#include <regex>

#include "graph/repro/writer.hpp"
#include "tests/graph/fixture.hpp"
#include "tests/repros/imported.hpp"

namespace reprise::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Folder : public GraphFixture {
 protected:
  Folder() {
    graph.launch(put, {}, cell(0), 7);
    Graph body{device};
    body.launch(put, {}, cell(1), 8);
    graph.run_if(cell(0), body);
    graph.export_repro(folder);
    text = text_of_file(folder / "graph.txt");
  }

  void write(const char* name, const std::string& content) const {
    std::ofstream{folder / name, std::ios::binary} << content;
  }

  void edit(const char* pattern, const char* replacement) const {
    write("graph.txt", std::regex_replace(text, std::regex{pattern}, replacement));
  }

  std::string complaint() const {
    try {
      const Imported imported{folder};
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "none";
  }

  const TemporaryFolder scratch;
  const std::filesystem::path folder = scratch.path() / "new" / "case";
  std::string text;
};

TEST_F(Folder, IsReadWithCrlf) {
  edit("\n", "\r\n");
  EXPECT_THAT(Imported{folder}.replayed_pinned(), ElementsAre(7, 8));
}

TEST_F(Folder, ThatIsCutShortAnywhereIsRefused) {
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    write("graph.txt", text.substr(0, size));
    EXPECT_THAT(complaint(), HasSubstr("graph.txt, line ")) << size;
  }
}

TEST_F(Folder, WithAWrongLineIsRefused) {
  for (const auto& [pattern, replacement, words] : std::vector<std::array<const char*, 3>>{
           {"reprise-graph 1", "reprise-graph 2 more", "line 1: the format is version 2"},
           {"target .*", "target gfx600", "exported for gfx600"},
           {"most-nodes \\d+", "most-nodes 0", "room for a node"},
           {"module 0 \\d+", "module ../other 5", "expected '0'"},
           {"module 0 \\d+", "module 0 99999999999", "module_0.co is cut short"},
           {"pinned \\d+", "pinned 4", "outside its buffer"},
           {"pinned \\d+", "pinned -4", "expected a number"},
           {"pinned", "managed", "kind is unknown"},
           {"kernel 0", "kernel 1", "no such module"},
           {" put ", " absent ", "hipModuleGetFunction gave"},
           {" put ", " put% ", "two hexadecimal digits"},
           {"grid 1", "grid 4294967296", "expected a number up to 4294967295"},
           {"0=0\\+4", "1=0+4", "outside its value"},
           {"0=0\\+4", "0=1+4", "no such buffer"},
           {"  argument 07000000\n", "", "expected 'argument'"},
           {"after 0", "after 2", "no such earlier node"},
           {"node 2", "node 1", "numbers must ascend"},
           {"node 3 end", "node 3 host", "has no end"},
           {"node 1 if.*", "node 1 end", "no conditional is open"},
           {"0\\+0 4 most", "0+0 9 most", "expected a number up to 8"}}) {
    edit(pattern, replacement);
    EXPECT_THAT(complaint(), HasSubstr(words)) << replacement;
  }
}

TEST_F(Folder, WithADamagedOrMissingFileIsRefused) {
  for (const char* name : {"data.bin", "module_0.co"}) {
    const std::string whole = text_of_file(folder / name);
    write(name, whole.substr(0, whole.size() - 1) + static_cast<char>(whole.back() ^ 1));
    EXPECT_THAT(complaint(), HasSubstr(name + std::string{" is damaged"}));
    write(name, whole.substr(0, whole.size() - 1));
    EXPECT_THAT(complaint(), HasSubstr(name + std::string{" is cut short"}));
    std::filesystem::remove(folder / name);
    EXPECT_THAT(complaint(), HasSubstr("cannot read " + (folder / name).string()));
    write(name, whole);
  }
}

TEST_F(Folder, KeepsASymbolAsText) {
  exported::Case odd = exported::Reader::read(folder);
  odd.steps[0].symbol = "a b#%41\ndone\xff";
  exported::write_folder(odd, scratch.path() / "odd");
  EXPECT_EQ(exported::Reader::read(scratch.path() / "odd").steps.at(0).symbol, odd.steps[0].symbol);
}

TEST_F(Folder, IsNeverOverwritten) {
  write("repro.cpp", "mine");
  EXPECT_ERROR(io, "is not an empty folder", graph.export_repro(folder));
  EXPECT_ERROR(io, "is not an empty folder", graph.export_repro(folder / "repro.cpp"));
  EXPECT_ERROR(io, "cannot create", graph.export_repro(folder / "repro.cpp" / "below"));
  EXPECT_ERROR(invalid_argument, "name is empty", graph.export_repro(""));
  EXPECT_EQ(text_of_file(folder / "repro.cpp"), "mine");
  std::filesystem::create_directory(folder / "empty");
  graph.export_repro(folder / "empty");
  EXPECT_EQ(text_of_file(folder / "empty" / "graph.txt"), text);
}

}  // namespace
}  // namespace reprise::test
