#pragma once

// <hip/hip_math_constants.h>, which hipRTC has built in from version 6.
#include <cmath>

#ifndef HIP_PI
#define HIP_INF static_cast<double>(INFINITY)
#define HIP_INF_F INFINITY
#define HIP_NAN static_cast<double>(NAN)
#define HIP_NAN_F NAN
#define HIP_NEG_ZERO (-0.0)
#define HIP_NEG_ZERO_F (-0.0f)
#define HIP_MIN_DENORM 0x1p-1074
#define HIP_MIN_DENORM_F 0x1p-149f
#define HIP_MAX_NORMAL_F FLT_MAX
#define HIP_SQRT_2PI 2.5066282746310007
#define HIP_SQRT_2OPI 0.79788456080286536
#define HIP_SQRT_2_OVER_PI_F static_cast<float>(HIP_SQRT_2OPI)
#define HIP_ZERO 0.0
#define HIP_ZERO_F static_cast<float>(HIP_ZERO)
#define HIP_ONE 1.0
#define HIP_ONE_F static_cast<float>(HIP_ONE)
#define HIP_THIRD 0.3333333333333333
#define HIP_THIRD_F static_cast<float>(HIP_THIRD)
#define HIP_SQRT_TWO 1.4142135623730951
#define HIP_SQRT_TWO_F static_cast<float>(HIP_SQRT_TWO)
#define HIP_SQRT_HALF 0.7071067811865476
#define HIP_SQRT_HALF_F static_cast<float>(HIP_SQRT_HALF)
#define HIP_PI 3.141592653589793
#define HIP_PI_F static_cast<float>(HIP_PI)
#define HIP_PIO2 1.5707963267948966
#define HIP_PIO2_F static_cast<float>(HIP_PIO2)
#define HIP_PIO4 0.7853981633974483
#define HIP_PIO4_F static_cast<float>(HIP_PIO4)
#define HIP_3PIO4 2.356194490192345
#define HIP_3PIO4_F static_cast<float>(HIP_3PIO4)
#define HIP_2_OVER_PI 0.6366197723675814
#define HIP_2_OVER_PI_F static_cast<float>(HIP_2_OVER_PI)
#define HIP_L2E 1.4426950408889634
#define HIP_L2E_F static_cast<float>(HIP_L2E)
#define HIP_L2T 3.321928094887362
#define HIP_L2T_F static_cast<float>(HIP_L2T)
#define HIP_LG2 0.3010299956639812
#define HIP_LG2_F static_cast<float>(HIP_LG2)
#define HIP_LGE 0.4342944819032518
#define HIP_LGE_F static_cast<float>(HIP_LGE)
#define HIP_LN2 0.6931471805599453
#define HIP_LN2_F static_cast<float>(HIP_LN2)
#define HIP_LNT 2.302585092994046
#define HIP_LNT_F static_cast<float>(HIP_LNT)
#define HIP_LNPI 1.1447298858494002
#define HIP_LNPI_F static_cast<float>(HIP_LNPI)
#endif
