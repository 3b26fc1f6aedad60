// Runs the bundled digit classifier: first with Session::run, then in a hot loop with a Plan.
// docs/first-model.md walks through it.
#include <algorithm>
#include <iostream>
#include <reprise/session.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace {

// Images of 7 rows and 5 columns, with a space after each row.
constexpr std::string_view kOne = "..#.. .##.. ..#.. ..#.. ..#.. ..#.. .###.";
constexpr std::string_view kFour = "...#. ..##. .#.#. #..#. ##### ...#. ...#.";
constexpr std::string_view kSeven = "##### ....# ...#. ..#.. .#... .#... .#...";

void draw(std::string_view picture, std::span<float> pixels) {
  auto pixel = pixels.begin();
  for (const char mark : picture) {
    if (mark != ' ') *pixel++ = mark == '#' ? 1.0F : 0.0F;
  }
}

auto likeliest(std::span<const float> probabilities) {
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: hello_model samples/digits/digits.onnx\n";
    return 2;
  }

  const auto gpu = reprise::Device::best();
  const auto model = reprise::Model::load(gpu, argv[1]);
  reprise::Session session{model};

  std::vector<float> pixels(35);
  draw(kSeven, pixels);
  const reprise::Tensors results = session.run({{"image", reprise::view(pixels, {1, 7, 5})}});
  std::cout << "run: " << likeliest(results.at("probabilities").values<float>()) << '\n';

  reprise::Plan plan = session.prepare({{"image", {1, 7, 5}}});
  const std::span<float> image = plan.input<float>("image");
  const std::span<const float> probabilities = plan.output<float>("probabilities");

  const reprise::Stream stream{gpu};
  for (const std::string_view picture : {kOne, kFour, kSeven}) {
    draw(picture, image);
    plan.replay(stream).wait();
    std::cout << "replay: " << likeliest(probabilities) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
