// Conjugate gradients for the five-point Laplacian on a square of `side` by `side` unknowns, with zeros round it. A dot
// product leaves one sum for each block, and the next kernel adds those up, so an iteration is two kernels. Every sum
// has a fixed order, which gives the same bits on every device.

#define THREADS 256

__device__ double block_sum(double value) {
  __shared__ double parts[THREADS / 32];
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor(value, distance, 32);
  __syncthreads();
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
  __syncthreads();
  double sum = 0;
  for (const double part : parts) sum += part;
  return sum;
}

__device__ void leave_sum(double value, double* sums) {
  value = block_sum(value);
  if (threadIdx.x == 0) sums[blockIdx.x] = value;
}

__device__ double total(const double* sums) {
  double value = 0;
  for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS) value += sums[block];
  return block_sum(value);
}

extern "C" __global__ void __launch_bounds__(THREADS) start(int side, const double* r, double* rr_sums) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  leave_sum(i < side * side ? r[i] * r[i] : 0, rr_sums);
}

/// p = r + beta * last_p, and q = A p. It also decides whether the residual is small enough.
extern "C" __global__ void __launch_bounds__(THREADS)
    direct(int side, double small, const double* r, const double* last_p, const double* rr_sums, const double* last_rr,
           double* p, double* q, double* pq_sums, double* rr, int* goes_on) {
  const int i = blockIdx.x * THREADS + threadIdx.x, row = i / side, column = i % side;
  const double now = total(rr_sums), beta = now / *last_rr;
  const auto p_at = [&](bool is_inside, int j) { return is_inside ? r[j] + beta * last_p[j] : 0; };
  double pq = 0;
  if (row < side) {
    const double around = p_at(column > 0, i - 1) + p_at(column + 1 < side, i + 1) + p_at(row > 0, i - side) +
                          p_at(row + 1 < side, i + side);
    p[i] = p_at(true, i);
    q[i] = 4 * p[i] - around;
    pq = p[i] * q[i];
  }
  leave_sum(pq, pq_sums);
  if (i == 0) {
    *rr = now;
    *goes_on = now > small;
  }
}

/// x += alpha * p, and r -= alpha * q.
extern "C" __global__ void __launch_bounds__(THREADS)
    advance(int side, const int* goes_on, const double* p, const double* q, const double* pq_sums, const double* rr,
            double* x, double* r, double* last_p, double* rr_sums, double* last_rr, int* iterations) {
  if (*goes_on == 0) return;
  const int i = blockIdx.x * THREADS + threadIdx.x;
  const double alpha = *rr / total(pq_sums);
  double residual = 0;
  if (i < side * side) {
    x[i] += alpha * p[i];
    residual = r[i] -= alpha * q[i];
    last_p[i] = p[i];
  }
  leave_sum(residual * residual, rr_sums);
  if (i == 0) {
    *last_rr = *rr;
    ++*iterations;
  }
}
