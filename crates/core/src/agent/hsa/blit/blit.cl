// Copies and fills of up to three dimensions, at any alignment. `generate` compiles this.
//
// A work-item takes a 16-byte cell of the destination at a time, so all but the ends of a row are
// aligned stores. Loads may be unaligned, which every GPU allows under the HSA driver.

// As in ../blit.rs. Each array is for bytes, rows and slices.
typedef struct {
  ulong to;
  ulong from;
  ulong to_pitch[2];
  ulong from_pitch[2];
  ulong extent[3];
  uint grid[3];
  uint workgroup[2];
  uint pattern;
} Job;

typedef uint4 __attribute__((aligned(1))) unaligned_uint4;
typedef uint2 __attribute__((aligned(1))) unaligned_uint2;
typedef uint __attribute__((aligned(1))) unaligned_uint;
typedef uchar unaligned_uchar;

#define MOVE(type)                                                                                 \
  *(global type *)(to + at) = is_fill ? (type)word : *(const global unaligned_##type *)(from + at)

// Returns how many bytes it wrote. An aligned word is one store, since another agent may poll it.
static inline __attribute__((always_inline)) ulong
move(ulong to, ulong from, uint pattern, bool is_fill, ulong at, ulong end) {
  const uint word = __builtin_rotateright32(pattern, 8 * (uint)at);
  const uint address = (uint)(to + at), left = (uint)(end - at);
  if (left == 16) return MOVE(uint4), 16;
  if (left >= 8 && address % 8 == 0) return MOVE(uint2), 8;
  if (left >= 4 && address % 4 == 0) return MOVE(uint), 4;
  return MOVE(uchar), 1;
}

static inline __attribute__((always_inline)) void run(const Job job, bool is_fill) {
  const uint x = __builtin_amdgcn_workgroup_id_x() * job.workgroup[0] + __builtin_amdgcn_workitem_id_x();
  const uint y = __builtin_amdgcn_workgroup_id_y() * job.workgroup[1] + __builtin_amdgcn_workitem_id_y();
  for (ulong slice = __builtin_amdgcn_workgroup_id_z(); slice < job.extent[2]; slice += job.grid[2]) {
    for (ulong row = y; row < job.extent[1]; row += job.grid[1]) {
      const ulong to = job.to + slice * job.to_pitch[1] + row * job.to_pitch[0];
      const ulong from = job.from + slice * job.from_pitch[1] + row * job.from_pitch[0];
      const long width = job.extent[0];
      for (long cell = 16L * x - (long)(to % 16); cell < width; cell += 16L * job.grid[0]) {
        const ulong end = cell + 16 < width ? cell + 16 : width;
        for (ulong at = cell < 0 ? 0 : cell; at < end;)
          at += move(to, from, job.pattern, is_fill, at, end);
      }
    }
  }
}

kernel void hipstate_copy(Job job) { run(job, false); }

kernel void hipstate_fill(Job job) { run(job, true); }
