#include "tests/repros/example.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  reprise::test::example_graph(reprise::Device::best()).export_repro(argv[1]);
}
