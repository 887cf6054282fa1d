// Arithmetic on several samples at once, one in each lane of a vector.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#if defined(FAIRSTEP_LANES)
constexpr int LANES = FAIRSTEP_LANES;
#elif defined(__AVX512F__)
constexpr int LANES = 16;
#else
constexpr int LANES = 8;
#endif

using Floats = float __attribute__((vector_size(4 * LANES)));
using Quad = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(4 * LANES)));

template <class Number, int ROWS, int COLUMNS>
using Grid = std::array<std::array<Number, COLUMNS>, ROWS>;

#define INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

INLINE Floats all(float value) { return value - Floats{}; }
INLINE Floats larger(Floats a, Floats b) { return a > b ? a : b; }

INLINE float total(Floats v) {
  UNROLLED for (int half = LANES / 2; half; half /= 2) {
    UNROLLED for (int lane = 0; lane < half; ++lane) v[lane] += v[lane + half];
  }
  return v[0];
}

INLINE Floats root(Floats v) {
  Floats out;
  for (int lane = 0; lane < LANES; ++lane) out[lane] = std::sqrt(v[lane]);
  return out;
}

INLINE Floats look_up(const std::array<Floats, 2>& table, Ints index) {
#ifdef __clang__
  Floats out;
  for (int lane = 0; lane < LANES; ++lane) out[lane] = table[index[lane] / LANES][index[lane] % LANES];
  return out;
#else
  return __builtin_shuffle(table[0], table[1], index);
#endif
}

// Within each four lanes, takes `RUN` from a and from b in turn, starting at lane `FROM`.
template <int RUN, int FROM, int... LANE>
INLINE Floats interleaved(Floats a, Floats b, std::integer_sequence<int, LANE...>) {
  return __builtin_shufflevector(a, b, (LANE / 4 * 4 + FROM + (RUN == 1 ? LANE % 4 / 2 : LANE % 2) + LANE / RUN % 2 * LANES)...);
}

template <int RUN, int FROM>
INLINE Floats interleaved(Floats a, Floats b) {
  return interleaved<RUN, FROM>(a, b, std::make_integer_sequence<int, LANES>());
}

// Turns four vectors of one number a sample into four numbers for each sample. See `quad_of`.
INLINE void transpose(const std::array<Floats, 4>& in, Quad* out) {
  const Floats a = interleaved<1, 0>(in[0], in[1]), b = interleaved<1, 2>(in[0], in[1]);
  const Floats c = interleaved<1, 0>(in[2], in[3]), d = interleaved<1, 2>(in[2], in[3]);
  const Floats turned[] = {interleaved<2, 0>(a, c), interleaved<2, 2>(a, c), interleaved<2, 0>(b, d), interleaved<2, 2>(b, d)};
  std::memcpy(out, turned, sizeof turned);
}
constexpr int quad_of(int lane) { return lane % 4 * (LANES / 4) + lane / 4; }

// 2^x for x <= 0, to 2e-7. It stops at 2^-50, so that no later product is a slow, subnormal number.
INLINE Floats two_to(Floats x) {
  constexpr float ROUNDER = 0x1.8p23f;  // Adding it leaves the nearest integer in the lowest bits.
  x = larger(x, all(-50));
  const Floats shifted = x + ROUNDER, f = x - (shifted - ROUNDER);
  Floats p = all(0.00132647250f);
  UNROLLED for (const float term : {0.00967151300f, 0.0555073374f, 0.240222420f, 0.693146978f, 1.0f}) p = p * f + term;
  return (Floats)((Ints)p + ((Ints)shifted << 23));
}

// Replaces x by its exact GELU. The normal distribution's tail is 26.2.17 of Abramowitz and Stegun, good to 1e-7.
INLINE void gelu(Floats& x, Floats& slope) {
  const Floats density = two_to(x * x * -0.721347520f - 1.32574806f);  // exp(-x^2 / 2) / sqrt(2 pi)
  const Floats t = 1 / (1 + 0.2316419f * (Floats)((Ints)x & INT32_MAX));
  Floats p = all(1.330274429f);
  UNROLLED for (const float term : {-1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f}) p = p * t + term;
  const Floats tail = density * t * p, below = x < 0 ? tail : 1 - tail;
  slope = below + x * density;
  x *= below;
}
