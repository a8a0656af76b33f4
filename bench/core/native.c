// Reference xxHash, inlined, on the benchmark's task: from a file's bytes, how many names are below 25%?
// Usage: native FILE SALT. Prints the count and the nanoseconds of its faster method, each timed with warm caches.
#define XXH_INLINE_ALL
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#define BATCH 2048

static inline int is_new(uint64_t key, uint32_t salt) {
  return ((uint64_t)XXH32(&key, sizeof key, salt) * 1000000 >> 32) < 250000;
}

static size_t line_by_line(const char *at, const char *end, uint32_t salt) {
  size_t count = 0;
  for (const char *stop; (stop = memchr(at, '\n', end - at)); at = stop + 1) count += is_new(XXH64(at, stop - at, 0), salt);
  return count;
}

// A loop for each step, as in the WASM core, so that the processor can overlap names.
static size_t in_batches(const char *at, const char *end, uint32_t salt) {
  static const char *starts[BATCH + 1];
  static uint64_t keys[BATCH];
  size_t count = 0, size;
  do {
    starts[0] = at;
    for (size = 0; size < BATCH && at < end; size++) starts[size + 1] = at = (char *)memchr(at, '\n', end - at) + 1;
    for (size_t i = 0; i < size; i++) keys[i] = XXH64(starts[i], starts[i + 1] - starts[i] - 1, 0);
    for (size_t i = 0; i < size; i++) count += is_new(keys[i], salt);
  } while (size == BATCH);
  return count;
}

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv) {
  FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
  if (!file || fseek(file, 0, SEEK_END)) return 1;
  size_t length = ftell(file);
  char *text = malloc(length);
  rewind(file);
  if (!text || fread(text, 1, length, file) != length) return 1;
  uint32_t salt = strtoul(argv[2], NULL, 10);

  size_t count = line_by_line(text, text + length, salt);
  size_t (*volatile methods[])(const char *, const char *, uint32_t) = {line_by_line, in_batches};
  double best = 1e18;
  for (int i = 0; i < 2; i++) {
    double start = now_ns();
    if (methods[i](text, text + length, salt) != count) return 1;
    double took = now_ns() - start;
    if (took < best) best = took;
  }
  printf("%zu %.0f\n", count, best);
  return 0;
}
