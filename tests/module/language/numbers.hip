// Intrinsics, maths and 16-bit floats. Each kernel runs as one thread, except where it says otherwise.
#include <hip/hip_bf16.h>

__device__ bool is_near(double value, double expected) { return fabs(value - expected) <= 1e-13 * fabs(expected); }

extern "C" __global__ void integers(Report* report) {
  CHECK(__umul24(opaque(0xff000003u), 0x00ffffff) == 0x02fffffd && __mul24(opaque(0x00fffffe), 7) == -14);
  CHECK(__umul64hi(opaque(~0ull), ~0ull) == ~0ull - 1 && __mul64hi(opaque(-(1ll << 62)), 8) == -2);
  CHECK(__uhadd(opaque(6u), 3u) == 4 && __urhadd(opaque(6u), 3u) == 5);
  CHECK(__uhadd(opaque(~0u), ~0u - 1) == ~0u - 1 && __urhadd(opaque(~0u), ~0u - 1) == ~0u);
  CHECK(__rhadd(opaque(6), 3) == 5 && __hadd(opaque(-6), 3) == -2 && __hadd(opaque(-6), 3) < 0);
  CHECK(__rhadd(opaque(INT_MAX), INT_MAX - 1) == INT_MAX && __hadd(opaque(INT_MIN), -1) == -0x40000001);
  CHECK(__sad(opaque(-3), 4, 10) == 17 && __usad(opaque(3u), 9u, 1) == 7);
  CHECK(__brevll(opaque(6ull)) == 0x6000000000000000);
  CHECK(__byte_perm(opaque(0x33221100u), 0x77665544, 0x0527) == 0x00552277);
  CHECK(__funnelshift_l(opaque(0xab000000u), 0x12, 40) == 0x12ab && __funnelshift_rc(opaque(1u), 9, 40) == 9);
  CHECK(__bitextract_u32(opaque(0xabcdu), 4, 8) == 0xbc && __bitinsert_u32(opaque(0xabcdu), 0x112, 4, 8) == 0xa12d);
  CHECK(__hiloint2double(__double2hiint(opaque(0.1)), __double2loint(0.1)) == 0.1 && __double2hiint(1.0) == 0x3ff00000);
  const int4 bits = (make_int4(opaque(1), 2, 3, 4) << 2 | make_int4(1, 1, 1, 1)) % 8;
  CHECK(bits == make_int4(5, 1, 5, 1) && bits != make_int4(5, 1, 5, 2) && (~bits).w == -2);
  int2 counts = make_int2(opaque(1), 2);
  CHECK((counts++).y == 2 && (--counts).x == 1);
  CHECK((make_longlong2(opaque(1), 2) + make_longlong2(3, 4)).y == 6);
  static_assert(std::is_same<std::enable_if<std::is_integral<char>::value, int>::type, int>::value);
  static_assert(std::is_signed<float>::value && !std::is_signed<unsigned>::value);
}

extern "C" __global__ void conversions(Report* report) {
  CHECK(__float2uint_rn(opaque(2.5f)) == 2 && __float2int_ru(opaque(-2.5f)) == -2);
  CHECK(__double2ull_rz(opaque(0x1p63)) == 1ull << 63 && __double2ll_rn(opaque(-7.0)) == -7);
  CHECK(__float2ll_ru(opaque(2.5f)) == 3 && __double2int_rd(opaque(-2.5)) == -3);
  CHECK(__float2uint_ru(opaque(2.25f)) == 3 && __float2ull_rn(opaque(2.75f)) == 3 &&
        __double2uint_rn(opaque(3.5)) == 4);
  CHECK(__double2ull_ru(opaque(0.25)) == 1 && __double2ll_rd(opaque(-0.25)) == -1 &&
        __float2ll_rn(opaque(-1.5f)) == -2);
#if !defined(__HIP__)  // HIP leaves what is out of range undefined.
  CHECK(__float2uint_rz(opaque(-1.0f)) == 0 && __double2ll_rn(opaque(1e30)) == LLONG_MAX);
  CHECK(__float2int_ru(opaque(0x1p31f)) == INT_MAX && __float2uint_rn(opaque(0x1.fffffep31f)) == 0xffffff00);
#endif
  CHECK(__int2float_ru(opaque(16777217)) == 16777218 && __int2float_rz(opaque(-16777219)) == -16777218);
  CHECK(__double2float_rd(opaque(0.1)) == 0x1.999998p-4f && __ull2double_rd(opaque(~0ull)) == 0x1.fffffffffffffp63);
  CHECK(__uint2float_rd(opaque(~0u)) == 0x1.fffffep31f && __uint2double_rn(opaque(~0u)) == 4294967295.0);
  // A double cannot hold these integers either.
  CHECK(__ll2float_ru(opaque((1ll << 60) + 1)) == 0x1.000002p60f && __ll2float_rd(opaque((1ll << 60) + 1)) == 0x1p60f);
  CHECK(__ll2double_rz(opaque(LLONG_MAX)) == 0x1.fffffffffffffp62 && __ll2double_ru(opaque(LLONG_MIN)) == -0x1p63);
  CHECK(__ll2double_rd(opaque(-(1ll << 60) - 1)) == -0x1.0000000000001p60 && __ull2float_ru(opaque(~0ull)) == 0x1p64f);
  CHECK(__double2float_rz(opaque(-1e300)) == -FLT_MAX && __double2float_rd(opaque(-1e-300)) == -0x1p-149f);
  CHECK(isinf(__double2float_rz(opaque(double(INFINITY)))) && isnan(__double2float_ru(opaque(double(NAN)))));
}

// The expected values are mpmath's.
extern "C" __global__ void special_functions(Report* report) {
  CHECK(sinpi(opaque(1e9)) == 0 && cospif(opaque(2.5f)) == 0 && is_near(cospi(opaque(-2.25)), HIP_SQRT_HALF));
  CHECK(is_near(erfinv(opaque(0.9)), 1.1630871536766743) && is_near(erfinv(opaque(-1e-20)), -8.86226925452758e-21));
  CHECK(is_near(erfcinv(opaque(1e-30)), 8.148616223169865));
  CHECK(isinf(erfinv(opaque(1.0))) && isnan(erfinv(opaque(2.0))));
  CHECK(is_near(erfcx(opaque(3.0)), 0.17900115118138996) && is_near(erfcx(opaque(200.0)), 0.0028209126572120466));
  CHECK(is_near(normcdf(opaque(-2.0)), 0.02275013194817921) && is_near(normcdfinv(opaque(0.975)), 1.9599639845400538));
  CHECK(is_near(cyl_bessel_i0(opaque(12.0)), 18948.925349296307));
  CHECK(is_near(cyl_bessel_i1(opaque(-0.5)), -0.2578943053908963));
  CHECK(is_near(norm3d(opaque(2.0), 3.0, 6.0), 7) && is_near(rhypot(opaque(3.0), 4.0), 0.2));
  CHECK(is_near(rcbrt(opaque(8.0)), 0.5) && fdimf(opaque(5.0f), 2) == 3 && ilogb(opaque(9.0)) == 3);
  const hipDoubleComplex z = hipCdiv(make_hipDoubleComplex(opaque(-5.0), 10), make_hipDoubleComplex(1, 2));
  CHECK(hipCreal(z) == 3 && hipCimag(z) == 4 && is_near(hipCabs(z), 5));
}

extern "C" __global__ void halves(Report* report) {
  const float third = opaque(1 / 3.0f);
  CHECK(__half_as_ushort(__float2half_rn(third)) == 0x3555 && __half2int_rz(__float2half(opaque(-2.5f))) == -2);
  CHECK(__half_as_ushort(__float2half_ru(third)) == 0x3556 && __half_as_ushort(__float2half_rd(-third)) == 0xb556);
  CHECK(__half_as_ushort(__float2half_rz(opaque(1e9f))) == 0x7bff && __half_as_ushort(__float2half_ru(1e-20f)) == 1);
  CHECK(__half2int_rd(__float2half(-2.5f)) == -3 && __half2ushort_rn(__float2half(opaque(2.75f))) == 3);
  CHECK(__half2ll_ru(__float2half(opaque(2.25f))) == 3 && __half2short_rn(__float2half(opaque(-3.5f))) == -4);
  CHECK(__half2float(__int2half_ru(opaque(2049))) == 2050 &&
        __half2float(__short2half_rz(opaque<short>(-2051))) == -2050);
  CHECK(__half2float(__ull2half_rd(opaque(~0ull))) == 65504 && __half2float(__uint2half_rd(opaque(2051u))) == 2050);
  const __half2 pair = __floats2half2_rn(opaque(0.75f), -2);
  CHECK(__low2float(__hadd2_sat(pair, pair)) == 1 && __high2float(__hadd2_sat(pair, pair)) == 0);
  CHECK(float(+__low2half(pair) * __high2half(pair)) == -1.5f);
  volatile __half stored;
  stored = __low2half(pair);
  CHECK(__half2float(stored) == 0.75f);
  CHECK(__hbeq2(__half2(3), __float2half2_rn(3)));
  CHECK(__hbeq2(__low2half2(pair), __float2half2_rn(0.75f)) && !__hbgt2(pair, __float2half2_rn(0)));
  CHECK(static_cast<__half_raw>(__high2half(pair)).x == 0xc000);
}

/// As a block of 64.
extern "C" __global__ void bfloats(Report* report) {
  const auto bits = [](auto x) { return __bfloat16_as_ushort(__hip_bfloat16(opaque(x))); };
  CHECK(bits(0x1.01p0f) == 0x3f80 && bits(0x1.03p0f) == 0x3f82 && bits(0x1.010002p0f) == 0x3f81);
  CHECK(bits(0x1.0100000001p0) == 0x3f81 && bits(FLT_MAX) == 0x7f80 && bits(-3) == 0xc040);
  CHECK(__hisnan(__float2bfloat16(__uint_as_float(opaque(0x7f800001u)))));
  const __hip_bfloat16 a = __float2bfloat16(opaque(1.5f)), b = __float2bfloat16(256);
  CHECK(float(a + b) == 258 && __bfloat162float(__hmul(a, b)) == 384 && a < b && float(hsqrt(b)) == 16);
  CHECK(__hequ(a, __float2bfloat16(NAN)) && !__heq(a, __float2bfloat16(NAN)));
  // The product is a tie, which the addend breaks.
  CHECK(float(__hfma(a, __float2bfloat16(0x1.02p0f), __float2bfloat16(-0x1p-100f))) == 0x1.82p0f);
  const float2 pair = __bfloat1622float2(__hadd2(__halves2bfloat162(a, b), __bfloat162bfloat162(a)));
  CHECK(pair.x == 3 && pair.y == 258);
  CHECK(float(__shfl_xor(__float2bfloat16(threadIdx.x), 1)) == (threadIdx.x ^ 1));

  __shared__ __hip_bfloat16 sums[2];
  __shared__ __half half_sums[2];
  if (threadIdx.x < 2) sums[threadIdx.x] = __float2bfloat16(0), half_sums[threadIdx.x] = __float2half(0);
  __syncthreads();
  unsafeAtomicAdd(&sums[threadIdx.x % 2], __float2bfloat16(1 + threadIdx.x % 2));
  atomicAdd(&half_sums[threadIdx.x % 2], __float2half(0.5f));
  __syncthreads();
  CHECK(float(sums[0]) == 32 && float(sums[1]) == 64 && __half2float(half_sums[1]) == 16);

  const hip_bfloat16 old{opaque(0x1.03p0f)}, cut{opaque(0x1.03p0f), hip_bfloat16::truncate};
  CHECK(old.data == 0x3f82 && cut.data == 0x3f81 && float(old - cut) == 0x1p-7f);
}

extern "C" __global__ void clocks(Report* report) {
  const long long start = clock64(), wall_start = wall_clock64();
  const clock_t brief_start = clock();
  for (int round = 0; round < 100000000 && (clock64() == start || wall_clock64() == wall_start); ++round) {
  }
  CHECK(clock64() != start && wall_clock64() > wall_start && clock() != brief_start);
}
