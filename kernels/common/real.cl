// The number type.
//
//   DOUBLE  1 for float64
#pragma OPENCL FP_CONTRACT OFF

#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
typedef double4 real4;
#define INDEX long
#define FRACTION_BITS 52
#define LEAST_EXPONENT (-1074)
#define REAL_EPSILON DBL_EPSILON
#define REAL_MIN DBL_MIN
#define bits_of as_ulong
#define real_of(bits) as_double((ulong)(bits))
#else
#define REAL float
typedef float4 real4;
#define INDEX int
#define FRACTION_BITS 23
#define LEAST_EXPONENT (-149)
#define REAL_EPSILON FLT_EPSILON
#define REAL_MIN FLT_MIN
#define bits_of as_uint
#define real_of(bits) as_float((uint)(bits))
#endif

typedef REAL real;
typedef INDEX index;

#define ME ((uint)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define INLINE static inline __attribute__((always_inline))
