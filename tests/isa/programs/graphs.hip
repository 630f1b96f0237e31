// Breadth-first search with a frontier, shortest paths by relaxation, and lock-free union-find.
#include "common.h"

#include <numeric>

constexpr int kNodes = 3000, kDegree = 2, kFar = 1 << 30;

// Each wave reserves room for its finds with one atomic.
__global__ void expand(const int *edges, const int *frontier, int size, int *depths, int *next, int *found) {
  const int i = global_index(), from = i < size * kDegree ? frontier[i / kDegree] : -1;
  const int to = from < 0 ? 0 : edges[from * kDegree + i % kDegree];
  const bool fresh = from >= 0 && atomicCAS(&depths[to], kFar, depths[from] + 1) == kFar;
  const unsigned long long voters = __ballot(fresh);
  const int lane = threadIdx.x % warpSize;
  const int base = __shfl(lane == 0 ? atomicAdd(found, __popcll(voters)) : 0, 0);
  if (fresh) next[base + __popcll(voters & ((1ull << lane) - 1))] = to;
}

__global__ void relax(const int *edges, const uint8_t *weights, int *distances, int *changed) {
  const int i = global_index();
  if (i >= kNodes * kDegree) return;
  const int distance = distances[i / kDegree] + weights[i];
  if (__syncthreads_or(atomicMin(&distances[edges[i]], distance) > distance)) *changed = 1;
}

template <class Parents> BOTH int root(Parents parents, int node) {
  while (parents[node] != node) node = parents[node];
  return node;
}

__global__ void unite(const int *edges, int *parents) {
  for (int a = global_index(), b = edges[a];;) {
    a = root((volatile int *)parents, a), b = root((volatile int *)parents, b);
    if (a == b || atomicCAS(&parents[max(a, b)], max(a, b), min(a, b)) == max(a, b)) return;
  }
}

std::vector<int> shortest(const std::vector<int> &edges, const std::vector<uint8_t> &weights,
                          std::vector<int> distances) {
  for (std::vector<int> old; old != distances;) {
    old = distances;
    for (size_t i = 0; i < edges.size(); ++i)
      distances[edges[i]] = std::min(distances[edges[i]], distances[i / kDegree] + weights[i]);
  }
  return distances;
}

int main() {
  const auto edges = Random(1).integers<int>(kNodes * kDegree, 0, kNodes - 1);
  const auto weights = Random(2).integers<uint8_t>(edges.size(), 1, 255);
  std::vector<int> start(kNodes, kFar), parents(kNodes);
  start[0] = 0;
  DeviceArray<int> d_edges(edges), depths(start), distances(start), even(start), odd(start), flag(1);
  int *frontier = even.get(), *next = odd.get();
  for (int size = 1; size > 0; size = flag.download()[0], std::swap(frontier, next)) {
    flag.upload({0});
    expand<<<ceil_div(size * kDegree, 128), 128>>>(d_edges.get(), frontier, size, depths.get(), next, flag.get());
  }
  expect_equal("depths", depths.download(), shortest(edges, std::vector<uint8_t>(edges.size(), 1), start));

  DeviceArray<uint8_t> d_weights(weights);
  do {
    flag.upload({0});
    relax<<<edges.size() / 200, 200>>>(d_edges.get(), d_weights.get(), distances.get(), flag.get());
  } while (flag.download()[0]);
  expect_equal("distances", distances.download(), shortest(edges, weights, start));

  std::iota(parents.begin(), parents.end(), 0);
  DeviceArray<int> d_parents(parents);
  unite<<<20, 100>>>(d_edges.get(), d_parents.get());
  for (int i = 0; i < 2000; ++i) {
    const int a = root(parents.data(), i), b = root(parents.data(), edges[i]);
    parents[std::max(a, b)] = std::min(a, b);
  }
  const auto got = d_parents.download();
  for (int i = 0; i < kNodes; ++i) expect_equal("root", root(got.data(), i), root(parents.data(), i));
  return pass();
}
