// The definition of distance, for LANES rows against TILE centroids at a time.
//
//   DIMS       columns
//   TILE       centroids whose sums are in registers at once
//   STAGED     1 to keep the rows in private memory; needed if LANES is above 1
//   DENORMALS  0 if the device may flush float32 denormals to zero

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

// Distances to centroids `first` onwards. Those past `count` repeat the last.
void measure_tile(const Rows* rows, global const real* centroids, uint first, uint count,
                  reals sums[TILE]) {
  global const real* centroid[TILE];
#pragma unroll
  for (uint c = 0; c < TILE; ++c) {
    centroid[c] = centroids + (size_t)min(first + c, count - 1) * DIMS;
    sums[c] = 0;
  }
#if STAGED && LANES == 1
// Constant indices keep the row in registers.
#pragma unroll
#endif
  for (uint j = 0; j < DIMS; ++j) {
    const reals x = column_of(rows, j);
#pragma unroll
    for (uint c = 0; c < TILE; ++c) {
      const reals e = x - centroid[c][j];
      sums[c] = fma(e, e, sums[c]);
    }
  }
}

real plain_distance(global const real* row, global const real* centroid) {
  real sum = 0;
  for (uint j = 0; j < DIMS; ++j) {
    const real e = row[j] - centroid[j];
    sum = fma(e, e, sum);
  }
  return sum;
}

#if DENORMALS

#define is_delicate(row) false
#define careful_distance plain_distance

#else

// Flushing changes a distance only while its sum is below 2^-126, which takes a difference that is
// below 2^-63 and not zero. Two floats are that close only if both are below 2^-39. So the hardware
// is exact unless the row or a centroid has such a "delicate" value.
#define DELICATE_BELOW 0x2c000000u
#define size_of(value) (as_uint(value) & 0x7fffffffu)

bool is_delicate(global const float* row) {
  bool found = false;
  for (uint j = 0; j < DIMS; ++j) found |= size_of(row[j]) - 1 < DELICATE_BELOW - 1;
  return found;
}

// A value below 2^-39, times 2^64.
float magnified(float value) {
  if (size_of(value) >= 0x00800000u) return value * 0x1p64f;
  return copysign((float)size_of(value) * 0x1p-85f, value);
}

// The definition without denormal arithmetic. While the sum is denormal it is kept times 2^128,
// where adding 4 makes the hardware round to the denormals' spacing.
float careful_distance(global const float* row, global const float* centroid) {
  float scaled = 0;
  uint j = 0;
  for (; j < DIMS && scaled < 4; ++j) {
    float e = row[j] - centroid[j];
    if (fabs(e) >= 0x1p-20f) break;
    e = max(size_of(row[j]), size_of(centroid[j])) < DELICATE_BELOW
            ? magnified(row[j]) - magnified(centroid[j])
            : e * 0x1p64f;
    const float lifted = fma(e, e, scaled + 4);
    scaled = lifted <= 8 ? lifted - 4 : fma(e, e, scaled);
  }
  if (j == DIMS && scaled < 4) return as_float((uint)(scaled * 0x1p21f));

  // Beside a large square a denormal sum can only break a tie, as any tiny value would.
  float sum = scaled >= 4 ? as_float(as_uint(scaled) - (128u << 23)) : scaled > 0 ? FLT_MIN : 0;
  for (; j < DIMS; ++j) {
    const float e = row[j] - centroid[j];
    sum = fma(e, e, sum);
  }
  return sum;
}

#endif

// Each row's nearest centroid, ties to the lowest. `delicate` says that some centroid is.
void find_nearest(const Rows* rows, global const real* centroids, uint k, bool delicate,
                  index labels[LANES]) {
  reals best = INFINITY;
  indices label = 0;
  for (uint first = 0; first < k; first += TILE) {
    reals sums[TILE];
    measure_tile(rows, centroids, first, k, sums);
#pragma unroll
    for (uint c = 0; c < TILE; ++c) {
      label = sums[c] < best ? (indices)(first + c) : label;
      best = sums[c] < best ? sums[c] : best;
    }
  }
  store_lanes(label, labels);

#if !DENORMALS
  for (uint lane = 0; lane < rows->live; ++lane) {
    global const real* row = rows->first + lane * DIMS;
    if (!delicate && !is_delicate(row)) continue;
    // Distances are not negative, so their bits are in order, and comparing bits flushes nothing.
    uint least = UINT_MAX;
    for (uint c = 0; c < k; ++c) {
      const uint distance = as_uint(careful_distance(row, centroids + (size_t)c * DIMS));
      if (distance < least) labels[lane] = c;
      least = min(least, distance);
    }
  }
#endif
}
