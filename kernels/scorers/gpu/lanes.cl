// The scorer for a CPU: the definition of distance, with no work shared within a group.
//
//   work-item    LANES adjacent rows, one to each lane of a vector
//   registers    their sums against TILE base rows
//
//   LANES   rows in a vector: 1 on a GPU, 8 or 16 on a CPU
//   TILE    base rows whose sums are in registers at once
//   STAGED  1 to keep the rows in private memory; needed if LANES is above 1
#include "kernels/distance/distance.cl"

#ifdef LANES
// For the last few base rows, so that one program suits any number.
#define SHORT_TILE ((TILE + 1) / 2)
#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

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

// Work-items stride over the rows before `end`. Only the first `live` lanes of a vector are rows.
#define FOR_EACH_VECTOR(row, live, end)            \
  for (ulong row = get_global_id(0) * LANES, live; \
       live = min((ulong)LANES, (end)-row), row < (end); row += get_global_size(0) * LANES)

typedef struct {
  global const real* first;
  uint live;  // How many of the lanes are rows. The others repeat the last.
#if STAGED
  reals columns[DIMS];
#endif
} Rows;

#if STAGED
#define column_of(rows, j) ((rows)->columns[j])
#else
#define column_of(rows, j) ((rows)->first[j])
#endif

void load_rows(Rows* rows, global const real* first, uint live) {
  rows->first = first;
  rows->live = live;
#if STAGED
  uint j = 0;
#if LANES == 16
  // Four columns of four rows make a vector, and one lane in four of it is a quarter of a column.
  if (live == LANES) {
    for (; j + 4 <= DIMS; j += 4) {
#define QUARTER(at) \
  (reals)(vload4(0, at), vload4(0, at + DIMS), vload4(0, at + 2 * DIMS), vload4(0, at + 3 * DIMS))
      const reals a = QUARTER(first + j), b = QUARTER(first + j + 4 * DIMS);
      const reals c = QUARTER(first + j + 8 * DIMS), d = QUARTER(first + j + 12 * DIMS);
      rows->columns[j] = (reals)(a.s048c, b.s048c, c.s048c, d.s048c);
      rows->columns[j + 1] = (reals)(a.s159d, b.s159d, c.s159d, d.s159d);
      rows->columns[j + 2] = (reals)(a.s26ae, b.s26ae, c.s26ae, d.s26ae);
      rows->columns[j + 3] = (reals)(a.s37bf, b.s37bf, c.s37bf, d.s37bf);
    }
  }
#endif
  for (; j < DIMS; ++j) {
    real column[LANES];
#pragma unroll
    for (uint lane = 0; lane < LANES; ++lane) {
      column[lane] = first[min(lane, live - 1) * DIMS + j];
    }
    rows->columns[j] = load_lanes(column);
  }
#endif
}

// Distances to `width` base rows, from `first` on. Those past `count` repeat the last. The width
// must be a constant, which keeps the sums in registers.
INLINE void measure_tile(const Rows* rows, global const real* base, uint first, uint count,
                         uint width, reals sums[TILE]) {
  global const real* other[TILE];
#pragma unroll
  for (uint c = 0; c < TILE; ++c) {
    other[c] = base + (size_t)min(first + c, count - 1) * DIMS;
    sums[c] = 0;
  }
#if !STAGED
  // On a GPU the time goes by the number of loads.
  if (DIMS % 4 == 0 && ((size_t)rows->first | (size_t)base) % sizeof(real4) == 0) {
#pragma unroll 2
    for (uint j = 0; j < DIMS / 4; ++j) {
      const real4 x = ((global const real4*)rows->first)[j];
#pragma unroll
      for (uint c = 0; c < TILE; ++c) {
        if (c < width) sums[c] = add_squares(x - ((global const real4*)other[c])[j], sums[c]);
      }
    }
    return;
  }
#elif LANES == 1
// Constant indices keep the row in registers.
#pragma unroll
#endif
  for (uint j = 0; j < DIMS; ++j) {
    const reals x = column_of(rows, j);
#pragma unroll
    for (uint c = 0; c < TILE; ++c) {
      if (c >= width) continue;
      const reals e = x - other[c][j];
      sums[c] = fma(e, e, sums[c]);
    }
  }
}
#endif
