// Data races between the waves of one launch.
#include "cases.h"

template <bool Bug> __global__ void reverse(int *out) {
  __shared__ int stage[256];
  stage[T] = T; // @missing_barrier
  if (!Bug)
    __syncthreads();
  const int value = stage[T < 128 ? T : T - 128]; // @missing_barrier
  out[G] = value;
}
PLANTED(missing_barrier, reverse, 2, 256, ZEROS(512))

// Every wave stores the whole tile, as Triton's do when it is smaller than the workgroup.
template <bool Bug> __global__ void replicate(int *out) {
  __shared__ int4 tile[32];
  const int lane = T % 32, last = lane + (Bug && T >= 192 && lane == 31);
  tile[lane] = make_int4(lane, 1, 2, last); // @replicated_tile
  __syncthreads();
  out[G] = tile[31 - lane].x + tile[31 - lane].y + tile[31 - lane].z + tile[31 - lane].w;
}
PLANTED(replicated_tile, replicate, 1, 256, ZEROS(256))

template <bool Bug> __global__ void tiles(int *out, int rounds) {
  __shared__ int tile[256];
  int sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    tile[T] = round + T; // @reused_tile
    __syncthreads();
    sum += tile[255 - T]; // @reused_tile
    if (!Bug)
      __syncthreads();
  }
  out[G] = sum;
}
PLANTED(reused_tile, tiles, 1, 256, ZEROS(256), 3)

template <bool Bug> __global__ void total(int *out) {
  __shared__ int sum;
  if (T == 0)
    sum = 0; // @late_zero
  if (!Bug)
    __syncthreads();
  atomicAdd(&sum, T); // @late_zero
  __syncthreads();
  out[G] = sum;
}
PLANTED(late_zero, total, 1, 256, ZEROS(256))

// The atomic's result is used, and this run happens to give it the zero.
template <bool Bug> __global__ void tickets(int *out) {
  __shared__ int count;
  if (T == 0)
    count = 0; // @late_ticket
  if (!Bug)
    __syncthreads();
  const int ticket = atomicAdd(&count, 1); // @late_ticket
  __syncthreads();
  out[G] = count - ticket;
}
PLANTED(late_ticket, tickets, 1, 256, ZEROS(256))

template <bool Bug> __global__ void tally(int *out) {
  __shared__ int sum;
  if (T == 0)
    sum = 0;
  __syncthreads();
  atomicAdd(&sum, T); // @early_total
  if (!Bug)
    __syncthreads();
  const int value = sum; // @early_total
  out[G] = value;
}
PLANTED(early_total, tally, 1, 256, ZEROS(256))

template <bool Bug> __global__ void place(int *out) {
  out[Bug ? T : G] = 7; // @same_output
}
PLANTED(same_output, place, 2, 64, ZEROS(128))

template <bool Bug> __global__ void winner(int *out) {
  if (T == 0)
    out[Bug ? 0 : B] = B + 1; // @last_wins
}
PLANTED(last_wins, winner, 4, 64, ZEROS(4))

template <bool Bug> __global__ void increment(int *sum) {
  if (T == 0 && Bug)
    *sum += B + 1; // @lost_update
  else if (T == 0)
    atomicAdd(sum, B + 1);
}
PLANTED(lost_update, increment, 8, 64, ZEROS(1))

template <bool Bug> __global__ void smooth(int *data, int *out) {
  const int next = data[(G + 1) % 128]; // @in_place
  (Bug ? data : out)[G] = next + 1;     // @in_place
}
PLANTED(in_place, smooth, 2, 64, ZEROS(128), ZEROS(128))

// The three loads become one, whose lanes overlap.
template <bool Bug> __global__ void blur(int *data, int *out) {
  const int *p = data + G, sum = p[0] + p[1] + p[2]; // @overlapping
  (Bug ? data : out)[G] = sum + 1;                   // @overlapping
}
PLANTED(overlapping, blur, 2, 64, ZEROS(130), ZEROS(128))

template <bool Bug> __global__ void neighbours(int *data, int *out) {
  data[T] = T + 1; // @global_within_workgroup
  if (!Bug)
    __syncthreads();
  const int value = data[T % 64]; // @global_within_workgroup
  out[T] = value;
}
PLANTED(global_within_workgroup, neighbours, 1, 128, ZEROS(128), ZEROS(128))

// Many have read it, the writer's own workgroup among them.
template <bool Bug> __global__ void crowd(int *data, int *out) {
  const int value = data[T % 2 + (Bug || B != 0 ? 0 : 2)]; // @many_readers
  out[G] = value;
  __syncthreads();
  if (G == 0)
    data[Bug ? 0 : 2] = 5; // @many_readers
}
PLANTED(many_readers, crowd, 6, 256, ZEROS(4), ZEROS(6 * 256))

template <bool Bug> __global__ void interleave(char *out) {
  out[2 * T + (Bug ? 0 : B)] = B + 1; // @bytes
}
PLANTED(bytes, interleave, 2, 64, DeviceArray<char>(128).get())

// `producer` sends data to the other workgroup, which waits for the flag.
template <bool Releases, bool Acquires>
__global__ void message(int *data, int *flag, int *out, int producer) {
  if (B == producer) {
    data[T] = T + 1; // @no_fences @no_release @no_acquire @consumer_first
    if (Releases)
      __threadfence();
    atomicExch(flag, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) {
    }
    if (Acquires)
      __threadfence();
    const int value = data[T]; // @no_fences @no_release @no_acquire @consumer_first
    out[T] = value;
  }
}
template <bool Releases, bool Acquires> void send(int bug, int producer) {
  const auto kernel = bug ? message<Releases, Acquires> : message<true, true>;
  kernel<<<2, 32>>>(ZEROS(32), ZEROS(1), ZEROS(32), producer);
}
CASE(no_fences) { send<false, false>(n, 0); }
CASE(no_release) { send<false, true>(n, 0); }
CASE(no_acquire) { send<true, false>(n, 0); }
CASE(consumer_first) { send<false, false>(n, 1); }

template <bool Bug> __global__ void late(int *data, int *flag, int *out) {
  if (B == 0) {
    if (Bug)
      STORE(flag, 1, RELEASE);
    data[T] = T + 1; // @flag_before_data
    if (!Bug)
      STORE(flag, 1, RELEASE);
  } else {
    while (LOAD(flag, ACQUIRE) == 0) {
    }
    const int value = data[T]; // @flag_before_data
    out[T] = value;
  }
}
PLANTED(flag_before_data, late, 2, 32, ZEROS(32), ZEROS(1), ZEROS(32))

// Each workgroup reads what all before it wrote, having heard only from the last of them.
template <bool Bug> __global__ void chain(int *data, int *flags, int *out) {
  if (T == 0 && B > (Bug ? 1 : 0))
    while (LOAD(&flags[B - 1], ACQUIRE) == 0) {
    }
  __syncthreads();
  int value = 0;
  if (B > 0)
    value = data[T % B * 128 + T]; // @broken_chain
  data[G] = value + 1;             // @broken_chain
  __syncthreads();
  if (T == 0)
    STORE(&flags[B], 1, RELEASE);
}
PLANTED(broken_chain, chain, 70, 128, ZEROS(70 * 128), ZEROS(70), ZEROS(1))

template <bool Bug> __global__ void last_sums(int *parts, unsigned *done, int *out) {
  __shared__ bool is_last;
  if (T == 0) {
    parts[B] = B + 1; // @last_workgroup
    if (!Bug)
      __threadfence();
    is_last = atomicAdd(done, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last) {
    __threadfence();
    const int value = parts[T]; // @last_workgroup
    atomicAdd(out, value);
    if (T == 0)
      *done = 0;
  }
}
PLANTED(last_workgroup, last_sums, 128, 128, ZEROS(128), (unsigned *)ZEROS(1), ZEROS(1))

template <bool Bug> __global__ void locked(int *locks, int *sum) {
  if (T != 0)
    return;
  int *lock = &locks[Bug ? B % 2 : 0];
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *sum += B + 1; // @wrong_lock
  __threadfence();
  atomicExch(lock, 0);
}
PLANTED(wrong_lock, locked, 16, 64, ZEROS(2), ZEROS(1))

// The store changes nothing this time.
template <bool Bug> __global__ void reset(int *word, int *out) {
  if (B == 0)
    out[T] = *word; // @reset_while_read
  else
    word[!Bug] = 0; // @reset_while_read
}
PLANTED(reset_while_read, reset, 2, 1, ZEROS(2), ZEROS(1))

// The writer has heard from every reader but the fourth to come.
template <bool Bug> __global__ void fourth(int *data, int *counts, int *out) {
  if (T != 0)
    return;
  if (B < 8) {
    const int turn = atomicAdd(&counts[0], 1);
    const int value = data[turn / 64]; // @fourth_reader
    out[B] = value;
    __threadfence();
    atomicAdd(&counts[Bug && turn == 5 ? 2 : 1], 1);
  } else {
    while (atomicAdd(&counts[1], 0) < 8 - Bug) {
    }
    __threadfence();
    data[0] = 1; // @fourth_reader
  }
}
PLANTED(fourth_reader, fourth, 9, 64, ZEROS(1), ZEROS(3), ZEROS(8))

// A workgroup that finds the flag unset reads the data anyway.
template <bool Bug> __global__ void impatient(int *data, int *flag, int *out, int producer) {
  if (T != 0)
    return;
  if (B == producer) {
    *data = 7; // @hidden_in_order @hidden_in_reverse
    __threadfence();
    atomicAdd(flag, 1);
  } else if (atomicOr(flag, 0)) {
    __threadfence();
    out[B] = *data * B;
  } else if (Bug) {
    out[B] = -data[B / 64]; // @hidden_in_order @hidden_in_reverse
  }
}
PLANTED(hidden_in_order, impatient, 4, 64, ZEROS(1), ZEROS(1), ZEROS(4), 0)
PLANTED(hidden_in_reverse, impatient, 4, 64, ZEROS(1), ZEROS(1), ZEROS(4), 3)

template <bool Bug> __global__ void shares(volatile int *total) {
  if (T == 0)
    total[Bug ? 0 : B] += B + 1; // @volatile_update
}
PLANTED(volatile_update, shares, 4, 64, ZEROS(4))

// Whichever of the two is `late`, the other's read may come after its write.
template <bool Bug> __global__ void after_unlock(int *lock, int *data, int *out, int late) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  out[B] = data[T]; // @unlocked_first @unlocked_last
  const bool is_last = !Bug && ++data[1] == 2;
  __threadfence();
  atomicExch(lock, 0);
  if (Bug ? B == late : is_last)
    data[T] = 1; // @unlocked_first @unlocked_last
}
PLANTED(unlocked_first, after_unlock, 2, 1, ZEROS(1), ZEROS(2), ZEROS(2), 0)
PLANTED(unlocked_last, after_unlock, 2, 1, ZEROS(1), ZEROS(2), ZEROS(2), 1)

// One of two holders of a lock has no fence after it. They are workgroups, or else waves of one.
template <bool Bug> __global__ void hasty(int *lock, int *sum, int which) {
  if (T % 64 != 0)
    return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  if (!Bug || B + T / 64 != which) {
    if (gridDim.x == 1)
      __threadfence_block();
    else
      __threadfence();
  }
  sum[T % 64] += T + 1; // @hasty_first @hasty_last @hasty_first_wave @hasty_last_wave
  __threadfence();
  atomicExch(lock, 0);
}
PLANTED(hasty_first, hasty, 2, 1, ZEROS(1), ZEROS(1), 0)
PLANTED(hasty_last, hasty, 2, 1, ZEROS(1), ZEROS(1), 1)
PLANTED(hasty_first_wave, hasty, 1, 128, ZEROS(1), ZEROS(1), 0)
PLANTED(hasty_last_wave, hasty, 1, 128, ZEROS(1), ZEROS(1), 1)

// The rest is correct.

// The second passes through the lock only to wait for the first, which it knows to have taken it.
__global__ void turnstile(int *words, int *data) {
  while (B == 1 && atomicAdd(&words[1], 0) == 0) {
  }
  while (atomicCAS(words, 0, 1) != 0) {
  }
  __threadfence();
  if (B == 0)
    atomicAdd(&words[1], 1), data[T] = 5;
  __threadfence();
  atomicExch(words, 0);
  if (B == 1)
    data[T + 1] = data[T];
}
CASE(turnstile) { turnstile<<<2, 1>>>(ZEROS(2), ZEROS(2)); }

struct Account {
  int lock, balance, deposits, payer;
};
__global__ void deposit(Account *account, Account *history) {
  if (T != 0)
    return;
  while (atomicCAS(&account->lock, 0, 1) != 0) {
  }
  __threadfence();
  history[B] = *account;
  account->balance += 10, account->deposits++, account->payer = B;
  __threadfence();
  atomicExch(&account->lock, 0);
}
CASE(copy_of_lock) { deposit<<<8, 64>>>((Account *)ZEROS(4), (Account *)ZEROS(32)); }

__global__ void leave_number(int *finder) {
  if (G % 5 == 0)
    atomicExch(finder, G + 1);
}
CASE(unused_exchange) { leave_number<<<4, 128>>>(ZEROS(1)); }

__global__ void volatile_message(volatile int *data, volatile int *flag, int *out) {
  if (T != 0)
    return;
  if (B == 0) {
    *data = 5;
    __threadfence();
    *flag = 1;
  } else {
    while (*flag == 0) {
    }
    out[B] = *data;
  }
}
CASE(volatile_message) { volatile_message<<<4, 64>>>(ZEROS(1), ZEROS(1), ZEROS(4)); }

__global__ void peek(int *out) {
  __shared__ int count;
  if (T == 0)
    count = 0;
  __syncthreads();
  atomicAdd(&count, 1);
  out[T] = __hip_atomic_load(&count, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}
CASE(atomic_load_of_lds) { peek<<<1, 256>>>(ZEROS(256)); }

__global__ void relaxed(int *word, int *out) {
  STORE(word, G, RELAXED);
  out[G] = LOAD(word, RELAXED);
}
CASE(relaxed_atomics) { relaxed<<<4, 128>>>(ZEROS(1), ZEROS(512)); }

__global__ void any(int *found) {
  __shared__ int here;
  if (T == 0)
    here = 0;
  __syncthreads();
  if (T % 3 == 0)
    here = 1;
  __syncthreads();
  if (here)
    *found = 1;
}
CASE(same_flag) { any<<<4, 256>>>(ZEROS(1)); }

__global__ void in_step(int *out) {
  __shared__ int stage[256];
  stage[T] = T;
  __threadfence_block();
  out[G] = stage[T ^ 31];
}
CASE(one_wave) { in_step<<<2, 256>>>(ZEROS(512)); }

__global__ void multiply(int *product) {
  int old = *product, guess;
  do
    guess = old, old = atomicCAS(product, guess, guess * 3 + 1);
  while (old != guess);
}
CASE(compare_and_swap) { multiply<<<4, 64>>>(ZEROS(1)); }

// Both first guesses are loaded before either loop, as Tensile's are.
__global__ void multiply_both(int *products) {
  int old[2] = {products[T], products[T + 64]};
  asm volatile("" : "+v"(old[0]), "+v"(old[1]));
#pragma unroll
  for (int i = 0; i < 2; ++i)
    for (int guess = ~old[i]; guess != old[i];)
      guess = old[i], old[i] = atomicCAS(&products[T + 64 * i], guess, guess * 3 + 1);
}
CASE(two_guesses) { multiply_both<<<4, 64>>>(ZEROS(128)); }

// The loop's first guess is loaded before the other operand is.
__global__ void add_floats(float *total) {
  __shared__ float parts[16];
  if (T < 16)
    parts[T] = T;
  __syncthreads();
  if (T == 0)
    atomicAdd(total, parts[1] + parts[7] + parts[12]);
}
CASE(float_atomics) { add_floats<<<4, 64>>>(DeviceArray<float>(1).get()); }

template <bool Loads> __global__ void handover(int *out) {
  __shared__ int ready, data[32];
  if (T == 0)
    ready = 0;
  __syncthreads();
  if (T / 32 == 2) {
    data[T % 32] = T;
    __threadfence_block();
    atomicExch(&ready, 1);
  } else if (T < 32) {
    // The first is an atomic load, which the code does not show.
    while (Loads ? LOAD(&ready, RELAXED) == 0 : atomicOr(&ready, 2) % 2 == 0) {
    }
    __threadfence_block();
    out[T] = data[T];
  }
}
CASE(flag_in_lds) { handover<false><<<1, 128>>>(ZEROS(32)); }
CASE(polled_in_lds) { handover<true><<<1, 128>>>(ZEROS(32)); }

// A store gives the lock back, and atomics take it.
__global__ void take_turns(int *out) {
  __shared__ int lock, sum;
  if (T == 0)
    lock = sum = 0;
  __syncthreads();
  if (T % 64 == 0) {
    while (atomicCAS(&lock, 0, 1) != 0) {
    }
    __threadfence_block();
    sum += T;
    __threadfence_block();
    STORE(&lock, 0, RELAXED);
  }
  __syncthreads();
  out[G] = sum;
}
CASE(lock_in_lds) { take_turns<<<2, 256>>>(ZEROS(512)); }

CASE(two_launches) {
  Ints data(zeros(128)), out(zeros(128));
  smooth<false><<<2, 64>>>(data.get(), out.get());
  smooth<false><<<2, 64>>>(out.get(), data.get());
}
