// A user's program, which tests/python/packaging/test_install.py builds outside the checkout.
// It runs a model that negates x.
#include <iostream>
#include <reprise/error.hpp>
#include <reprise/session.hpp>
#include <reprise/version.hpp>

int main() {
  reprise::Session session{reprise::Model::load(reprise::Device::best(), "model.onnx")};
  const float x[] = {1, 2, static_cast<float>(reprise::BFloat16{3.0F})};
  const reprise::Tensors results = session.run({{"x", reprise::view(x, {1, 3})}});
  std::cout << reprise::version();
  for (const float y : results.at("y").values<float>()) std::cout << ' ' << y;
  try {
    session.run({});
  } catch (const reprise::Error& error) {
    std::cout << (error.code() == reprise::ErrorCode::invalid_argument ? " refused" : error.what());
  }
}
