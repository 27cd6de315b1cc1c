// How a GPU's work-group scores a tile of GROUP rows against a block of centroids.
//
// Four neighbouring work-items, a "quad", share four rows. Each holds in registers the scores of
// those rows against its own SPAN centroids of the block. Three scorers have this shape:
//
//   SCORER  TILED   the definition of distance, through local memory
//           TENSOR  a filter on tensor cores
//           GEMM    a filter that reads what CLBlast has computed
//
// Each defines Stage, its local memory; Tile, its private state; load_tile(); score_block(); and
// centroid_of(). Every work-item of the group must make each call.
//
// A SCORER of 0 is none of these: each work-item measures its own LANES rows, as in distance.cl.
#define TILED 1
#define TENSOR 2
#define GEMM 3
#define FILTERED (SCORER > TILED)

// After a kernel's own arguments come the rows to score, and the scorer's scratch memory.
#define SCORER_ARGUMENTS                                                      \
  uint begin, uint end, global const uint4 *panel, global const float *terms, \
      global const float *products
#define OPERANDS \
  { data, centroids, k, begin, end, frame, panel, terms, products }
#define ME ((uint)get_local_id(0))
#define PART (ME % 4)
#define QUAD (ME - PART)
#define BLOCK (4 * SPAN)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define INLINE static inline __attribute__((always_inline))

#if FILTERED
typedef float score;
#else
typedef real score;
#endif

// What is to be scored. The last four are null where the scorer has no use for them.
typedef struct {
  global const real* data;
  global const real* centroids;
  uint k;
  uint begin;  // The launch's rows.
  uint end;
  global const real* frame;
  global const uint4* panel;  // These two are from pack_centroids.
  global const float* terms;
  global const float* products;
} Operands;
