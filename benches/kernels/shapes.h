// Sizes that the kernels share with their twins, in C and in OpenCL.
#pragma once

enum { BLOCK = 256, WARP = 32 };
enum { SIDE = 512, TILE = 16, HASH_ROUNDS = 8, ESCAPE_LIMIT = 256, BINS = 256 };
// Attention: the width of a head, and the queries and keys of a tile.
enum { HEAD = 64, QUERIES = 128, KEYS = 16 };
enum { QUANTS = 32, MATVEC_ROWS = 4, SCAN_ITEMS = 8 };
