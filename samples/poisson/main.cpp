// Solves -laplace(u) = 1 on the unit square by conjugate gradients, in one replay.
//
//   poisson [SIDE]           SIDE * SIDE unknowns; 100 by default
//   poisson SIDE --time      also times that beside the same kernels with a test on the host after each iteration

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <reprise/graph.hpp>
#include <string_view>

namespace reprise::embedded {
extern const std::string_view poisson_kernels;
}

namespace {

using reprise::Array;
using reprise::Buffer;
using reprise::Graph;
using In = const double*;
using Out = double*;

constexpr int kLargestSide = 8192;
constexpr double kTolerance = 1e-8;

/// The solver's memory and its three steps. `goes_on` is the loop's condition.
class Solver {
 public:
  Solver(const reprise::Device& gpu, int side, const Array<int>& goes_on)
      : column{gpu, static_cast<std::size_t>(side)}, iterations{gpu, 1}, begin{gpu}, iterate{gpu}, end{gpu} {
    const auto module = reprise::Module::compile(gpu, reprise::embedded::poisson_kernels, {.fp_contract = false});
    const std::size_t n = column.size() * column.size();
    const reprise::Geometry grid = reprise::cover(n);
    const Buffer<double> x{gpu, n}, r{gpu, n}, p{gpu, n}, last_p{gpu, n}, q{gpu, n};
    const Buffer<double> rr_sums{gpu, grid.grid.x}, pq_sums{gpu, grid.grid.x}, rr{gpu, 1}, last_rr{gpu, 1};
    const Buffer<int> count{gpu, 1};
    const double source = 1.0 / ((side + 1) * (side + 1));
    const double small = kTolerance * kTolerance * source * source * static_cast<double>(n);

    begin.fill(x, 0.0);
    begin.fill(last_p, 0.0);
    begin.fill(r, source);
    begin.fill(last_rr, 1.0);
    begin.fill(count, 0);
    begin.fill(goes_on, 1);
    begin.launch(module.kernel<int, In, Out>("start"), grid, side, r, rr_sums);

    iterate.launch(module.kernel<int, double, In, In, In, In, Out, Out, Out, Out, int*>("direct"), grid, side, small, r,
                   last_p, rr_sums, last_rr, p, q, pq_sums, rr, goes_on);
    iterate.launch(module.kernel<int, const int*, In, In, In, In, Out, Out, Out, Out, Out, int*>("advance"), grid, side,
                   goes_on, p, q, pq_sums, rr, x, r, last_p, rr_sums, last_rr, count);

    const std::size_t middle = column.size() / 2;
    end.copy({x.subarray(middle, n - middle), column.size_bytes()}, {column, sizeof(double)},
             {sizeof(double), column.size()});
    end.copy(count, iterations);
  }

  reprise::Pinned<double> column;  ///< The middle one of the solution.
  reprise::Pinned<int> iterations;
  Graph begin, iterate, end;
};

template <class Work>
double median_microseconds(const Work& work) {
  std::array<double, 21> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - start}.count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void compare(reprise::Executable& whole, const Solver& solved, const reprise::Stream& stream, std::uint32_t most) {
  const reprise::Pinned<int> goes_on{stream.device(), 1};
  const Solver solver{stream.device(), static_cast<int>(solved.column.size()), goes_on};
  reprise::Executable begin = solver.begin.instantiate();
  reprise::Executable iterate = solver.iterate.instantiate();
  reprise::Executable end = solver.end.instantiate();
  const double on_host = median_microseconds([&] {
    begin.replay(stream);
    for (std::uint32_t pass = 0; pass < most && (pass == 0 || goes_on[0] != 0); ++pass) iterate.replay(stream).wait();
    end.replay(stream).wait();
  });
  const double on_device = median_microseconds([&] { whole.replay(stream).wait(); });
  if (!std::ranges::equal(solver.column, solved.column)) throw std::runtime_error{"the two ways disagree"};
  std::printf("%s: %.0f us in one replay, %.0f us with a test on the host: %.2fx\n",
              stream.device().info().name.c_str(), on_device, on_host, on_host / on_device);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view given = argc > 1 ? argv[1] : "100";
  const bool is_timed = argc == 3 && std::string_view{argv[2]} == "--time";
  int side = 0;
  if (std::from_chars(given.begin(), given.end(), side).ptr != given.end() || side < 1 || side > kLargestSide ||
      (argc > 2 && !is_timed)) {
    std::fprintf(stderr, "usage: poisson [SIDE [--time]], where SIDE is 1 to %d\n", kLargestSide);
    return 2;
  }

  const auto gpu = reprise::Device::best();
  const Buffer<int> goes_on{gpu, 1};
  const Solver solver{gpu, side, goes_on};
  const std::uint32_t most = 10 * side;
  Graph graph{gpu};
  graph.embed(solver.begin);
  graph.run_while(goes_on, most, solver.iterate);
  graph.embed(solver.end);
  reprise::Executable whole = graph.instantiate();

  const reprise::Stream stream{gpu};
  whole.replay(stream).wait();
  std::printf("%d unknowns, %d iterations, %.17g in the middle\n", side * side, solver.iterations[0],
              solver.column[side / 2]);
  if (is_timed) compare(whole, solver, stream, most);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
