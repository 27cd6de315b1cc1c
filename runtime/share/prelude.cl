// Goes before a shared kernel's source, so that a launch of some of its work-groups tells each
// work-item what a launch of all of them would.
//
// A helper function cannot be given another argument, but it can read the global offset. So every
// part is launched in three dimensions, with these offsets:
//
//   COEXEC_SPLIT     the part's first work-item, in the dimension that is split
//   COEXEC_CARRIER   the whole launch's size in that dimension
//   the third        0
//
// COEXEC_DIMENSIONS is how many the caller's range has. All three are constants, so the tests on a
// dimension cost nothing. Every name has a prefix, since the caller's options may define any other.

size_t coexec_global_id(uint coexec_d) {
  return get_global_id(coexec_d) - (coexec_d == COEXEC_CARRIER ? get_global_offset(coexec_d) : 0);
}

size_t coexec_global_size(uint coexec_d) {
  return coexec_d == COEXEC_SPLIT ? get_global_offset(COEXEC_CARRIER) : get_global_size(coexec_d);
}

// A GPU divides 32 bits several times as fast as 64.
size_t coexec_group_id(uint coexec_d) {
  return get_group_id(coexec_d) + (coexec_d == COEXEC_SPLIT ? (uint)get_global_offset(coexec_d) /
                                                                  (uint)get_local_size(coexec_d)
                                                            : 0);
}

size_t coexec_num_groups(uint coexec_d) {
  return coexec_d == COEXEC_SPLIT
             ? (uint)coexec_global_size(coexec_d) / (uint)get_local_size(coexec_d)
             : get_num_groups(coexec_d);
}

size_t coexec_global_linear_id(void) {
  return (coexec_global_id(2) * coexec_global_size(1) + coexec_global_id(1)) *
             coexec_global_size(0) +
         coexec_global_id(0);
}

size_t coexec_global_offset(uint coexec_d) { return 0; }
uint coexec_work_dim(void) { return COEXEC_DIMENSIONS; }

#undef get_global_id
#undef get_global_size
#undef get_group_id
#undef get_num_groups
#undef get_global_offset
#undef get_work_dim
#define get_global_id coexec_global_id
#define get_global_size coexec_global_size
#define get_group_id coexec_group_id
#define get_num_groups coexec_num_groups
#define get_global_offset coexec_global_offset
#define get_work_dim coexec_work_dim
#if __OPENCL_C_VERSION__ >= 200
#undef get_global_linear_id
#define get_global_linear_id coexec_global_linear_id
#endif

// The atomic functions are banned, as runtime/opencl/bans.hpp explains. These allow them on local
// memory, which no other work-group sees.

// clang-format off
#define COEXEC_ALLOW(type, name, parameters, call) \
  __attribute__((overloadable)) type name parameters { return call; }
#define COEXEC_UNARY(type, ours, real, op) \
  COEXEC_ALLOW(type, coexec_banned_##ours##op, (volatile __local type* coexec_p), \
               real##op(coexec_p))
#define COEXEC_BINARY(type, ours, real, op) \
  COEXEC_ALLOW(type, coexec_banned_##ours##op, (volatile __local type* coexec_p, type coexec_v), \
               real##op(coexec_p, coexec_v))
#define COEXEC_ATOMICS(type, ours, real) \
  COEXEC_UNARY(type, ours, real, _inc) COEXEC_UNARY(type, ours, real, _dec) \
  COEXEC_BINARY(type, ours, real, _add) COEXEC_BINARY(type, ours, real, _sub) \
  COEXEC_BINARY(type, ours, real, _min) COEXEC_BINARY(type, ours, real, _max) \
  COEXEC_BINARY(type, ours, real, _and) COEXEC_BINARY(type, ours, real, _or) \
  COEXEC_BINARY(type, ours, real, _xor) COEXEC_BINARY(type, ours, real, _xchg) \
  COEXEC_ALLOW(type, coexec_banned_##ours##_cmpxchg, \
               (volatile __local type* coexec_p, type coexec_old, type coexec_v), \
               real##_cmpxchg(coexec_p, coexec_old, coexec_v))

COEXEC_ATOMICS(int, atomic, atomic)
COEXEC_ATOMICS(uint, atomic, atomic)
COEXEC_BINARY(float, atomic, atomic, _xchg)
COEXEC_ATOMICS(int, atom, atomic)
COEXEC_ATOMICS(uint, atom, atomic)
#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
COEXEC_ATOMICS(long, atom, atom)
COEXEC_ATOMICS(ulong, atom, atom)
#endif
// clang-format on
