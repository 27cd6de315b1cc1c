// The number type, and a work-item's vector of it.
//
//   DOUBLE  1 for float64
//   LANES   rows in a work-item's vector: 1 on a GPU, 8 or 16 on a CPU
#pragma OPENCL FP_CONTRACT OFF

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
#define INDEX long
#define FRACTION_BITS 52
#define LEAST_EXPONENT (-1074)
#define REAL_EPSILON DBL_EPSILON
#define REAL_MIN DBL_MIN
#define bits_of as_ulong
#else
#define REAL float
#define INDEX int
#define FRACTION_BITS 23
#define LEAST_EXPONENT (-149)
#define REAL_EPSILON FLT_EPSILON
#define REAL_MIN FLT_MIN
#define bits_of as_uint
#endif

typedef REAL real;
typedef INDEX index;

#if LANES == 1
typedef real reals;
typedef index indices;
#define load_lanes(from) (*(from))
#define store_lanes(value, to) (*(to) = (value))
#else
typedef JOIN(REAL, LANES) reals;
typedef JOIN(INDEX, LANES) indices;
#define load_lanes(from) JOIN(vload, LANES)(0, from)
#define store_lanes(value, to) JOIN(vstore, LANES)(value, 0, to)
#endif
