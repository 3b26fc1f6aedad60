// Feeds a model one length after another, and reports what a new length costs and how fast its kernels then are.
// The length is the last open extent of each input; other open extents are 1, and all elements are zero.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <exception>
#include <reprise/session.hpp>
#include <string>
#include <vector>

namespace {

reprise::Tensors inputs_for(const reprise::Model& model, std::int64_t length) {
  reprise::Tensors inputs;
  for (const reprise::TensorInfo& input : model.inputs()) {
    reprise::Shape shape = input.shape;
    if (const auto open = std::find(shape.rbegin(), shape.rend(), -1); open != shape.rend()) *open = length;
    std::replace(shape.begin(), shape.end(), std::int64_t{-1}, std::int64_t{1});
    inputs.emplace(input.name, reprise::Tensor{input.type, shape});
  }
  return inputs;
}

/// In microseconds.
struct Time {
  double wall;
  double thread;  ///< This thread's processor time, which other programs disturb less.
};

Time now() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return {std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now().time_since_epoch()}.count(),
          static_cast<double>(used.tv_sec) * 1e6 + static_cast<double>(used.tv_nsec) / 1e3};
}

template <class Work>
Time time_of(const Work& work) {
  const Time start = now();
  work();
  const Time end = now();
  return {end.wall - start.wall, end.thread - start.thread};
}

double percentile(std::vector<double> values, std::size_t percent) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) * percent / 100];
}

double replay_time(const reprise::Model& model, std::int64_t length) {
  reprise::Plan plan = reprise::Session{model}.prepare({}, inputs_for(model, length));
  const reprise::Stream stream{model.device()};
  std::vector<double> times;
  for (const double start = now().wall; times.size() < 5 || now().wall - start < 3e5;)
    times.push_back(time_of([&] { plan.replay(stream).wait(); }).wall);
  return percentile(times, 50);
}

void measure(const reprise::Device& device, const char* path, std::int64_t first, std::int64_t last) {
  const auto model = reprise::Model::load(device, path);
  reprise::Session session{model};
  std::vector<double> wall;
  std::vector<double> thread;
  for (std::int64_t length = first; length <= last; ++length) {
    const reprise::Tensors inputs = inputs_for(model, length);
    const std::size_t before = model.compiled_kernels();
    const Time fresh = time_of([&] { session.run(inputs); });
    const Time again = time_of([&] { session.run(inputs); });
    if (model.compiled_kernels() > before) {
      std::printf("length %lld compiles %zu kernels\n", static_cast<long long>(length),
                  model.compiled_kernels() - before);
    } else {
      wall.push_back(fresh.wall - again.wall);
      thread.push_back(fresh.thread - again.thread);
    }
  }
  const auto alone = reprise::Model::load(device, path);
  const double baked = replay_time(alone, last);
  std::printf("kernels: %zu for all lengths, %zu for length %lld alone\n", model.compiled_kernels(),
              alone.compiled_kernels(), static_cast<long long>(last));
  std::printf("a new length's first run, less its second: median %.0f us, 90th percentile %.0f us\n",
              percentile(wall, 50), percentile(wall, 90));
  std::printf("the same in processor time: median %.0f us, 90th percentile %.0f us\n", percentile(thread, 50),
              percentile(thread, 90));
  std::printf("replay at length %lld: median %.1f us with general kernels, %.1f us with baked ones\n",
              static_cast<long long>(last), replay_time(model, last), baked);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) {
    std::fputs("usage: reprise-growth-bench MODEL FIRST_LENGTH LAST_LENGTH [DEVICE]\n", stderr);
    return 2;
  }
  const reprise::Device device = argc == 5 ? reprise::Device::open(argv[4]) : reprise::Device::best();
  std::printf("%s\n", device.info().name.c_str());
  measure(device, argv[1], std::stoll(argv[2]), std::stoll(argv[3]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
