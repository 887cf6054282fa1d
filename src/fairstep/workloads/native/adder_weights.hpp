// The adder's 311 parameters, and the full matrices that their factors multiply out to.
#pragma once

#include "adder_samples.hpp"

constexpr int VOCABULARY = 14, WIDTH = 4, HIDDEN = 8, RANK = 3, ANSWER = DIGITS + 2;
constexpr float LOG2_E = 1.44269504f;

template <size_t ROWS, size_t COLUMNS>
using Matrix = std::array<std::array<float, COLUMNS>, ROWS>;
using Gain = std::array<float, WIDTH>;

// In the order of Adder.parameters().
struct Parameters {
  Matrix<VOCABULARY, WIDTH> tokens;
  Matrix<CONTEXT, RANK> position_a;
  Matrix<RANK, WIDTH> position_b;
  Matrix<WIDTH, RANK> shared;
  Matrix<RANK, WIDTH> query, key;
  Matrix<WIDTH, RANK> out_a;
  Matrix<RANK, WIDTH> out_b;
  Matrix<WIDTH, RANK> up_a;
  Matrix<RANK, HIDDEN> up_b;
  Matrix<HIDDEN, RANK> down_a;
  Matrix<RANK, WIDTH> down_b;
  Gain attention_norm, feed_norm, final_norm;
};

// What a sample meets: factors multiplied out, and each norm's gain folded into the matrix after it.
// `query` and `head` also carry log2(e), so that both softmaxes work in base 2.
template <class Number>
struct Folded {
  Grid<Number, VOCABULARY, WIDTH> tokens;
  Grid<Number, CONTEXT, WIDTH> positions;
  Grid<Number, WIDTH, WIDTH> query, key, out;
  Grid<Number, WIDTH, HIDDEN> up;
  Grid<Number, HIDDEN, WIDTH> down;
  Grid<Number, WIDTH, VOCABULARY> head;
};

constexpr float QUERY_SCALE = LOG2_E / 2;  // Over the root of the width.

template <size_t R, size_t K, size_t C>
Matrix<R, C> operator*(const Matrix<R, K>& a, const Matrix<K, C>& b) {
  Matrix<R, C> out{};
  for (size_t r = 0; r < R; ++r)
    for (size_t k = 0; k < K; ++k)
      for (size_t c = 0; c < C; ++c) out[r][c] += a[r][k] * b[k][c];
  return out;
}

template <size_t R, size_t C>
Matrix<R, C> operator+(Matrix<R, C> a, const Matrix<R, C>& b) {
  for (size_t r = 0; r < R; ++r)
    for (size_t c = 0; c < C; ++c) a[r][c] += b[r][c];
  return a;
}

template <size_t R, size_t C>
Matrix<R, C> operator*(float factor, Matrix<R, C> m) {
  for (auto& row : m)
    for (float& value : row) value *= factor;
  return m;
}

template <size_t R, size_t C>
Matrix<C, R> transposed(const Matrix<R, C>& m) {
  Matrix<C, R> out;
  for (size_t r = 0; r < R; ++r)
    for (size_t c = 0; c < C; ++c) out[c][r] = m[r][c];
  return out;
}

// diag(gain) m
template <size_t C>
Matrix<WIDTH, C> gained(const Gain& gain, Matrix<WIDTH, C> m) {
  for (int r = 0; r < WIDTH; ++r)
    for (float& value : m[r]) value *= gain[r];
  return m;
}

template <size_t C>
Gain row_dots(const Matrix<WIDTH, C>& a, const Matrix<WIDTH, C>& b) {
  Gain out{};
  for (int r = 0; r < WIDTH; ++r)
    for (size_t c = 0; c < C; ++c) out[r] += a[r][c] * b[r][c];
  return out;
}

inline Folded<float> fold(const Parameters& p) {
  const auto shared = gained(p.attention_norm, p.shared);
  return {p.tokens,
          p.position_a * p.position_b,
          QUERY_SCALE * (shared * p.query),
          shared * p.key,
          p.out_a * p.out_b,
          gained(p.feed_norm, p.up_a) * p.up_b,
          p.down_a * p.down_b,
          LOG2_E * gained(p.final_norm, transposed(p.tokens))};
}

// The chain rule through `fold`. For C = A B: dA = dC B', and dB = A' dC.
inline Parameters unfold(const Parameters& p, const Folded<float>& d) {
  const auto shared = transposed(gained(p.attention_norm, p.shared));
  const auto d_query = QUERY_SCALE * d.query;
  const auto d_head = LOG2_E * d.head;
  const auto d_shared = d_query * transposed(p.query) + d.key * transposed(p.key);
  const auto d_up_a = d.up * transposed(p.up_b);
  return {d.tokens + transposed(gained(p.final_norm, d_head)),
          d.positions * transposed(p.position_b),
          transposed(p.position_a) * d.positions,
          gained(p.attention_norm, d_shared),
          shared * d_query,
          shared * d.key,
          d.out * transposed(p.out_b),
          transposed(p.out_a) * d.out,
          gained(p.feed_norm, d_up_a),
          transposed(gained(p.feed_norm, p.up_a)) * d.up,
          d.down * transposed(p.down_b),
          transposed(p.down_a) * d.down,
          row_dots(d_shared, p.shared),
          row_dots(d_up_a, p.up_a),
          row_dots(d_head, transposed(p.tokens))};
}
