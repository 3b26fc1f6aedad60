// Loads a code object from a file, adds its kernel to a graph as a node, and replays the graph.
//
//   reprise compile samples/hello_module/hello.hip -o hello.co
//   hello_module hello.co

#include <iostream>
#include <reprise/graph.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: hello_module CODE_OBJECT\n";
    return 2;
  }
  const auto gpu = reprise::Device::best();
  const auto module = reprise::Module::load(gpu, argv[1]);

  reprise::Graph graph{gpu};
  graph.launch(module.kernel<>("hello"), {});
  reprise::Executable executable = graph.instantiate();

  const reprise::Stream stream{gpu};
  for (int replay = 0; replay < 3; ++replay) executable.replay(stream);

  unsigned launches = 0;
  stream.download(module.global("launches"), std::as_writable_bytes(std::span{&launches, 1}));
  std::cout << "hello ran " << launches << " times\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
