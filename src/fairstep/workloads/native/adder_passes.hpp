// The adder's forward and backward passes for one group of samples. `d_x` is the loss's gradient by `x`.
#pragma once

#include "adder_weights.hpp"

template <size_t T, size_t N>
using Rows = std::array<std::array<Floats, N>, T>;  // A row for each of T positions.
using Row = std::array<Floats, WIDTH>;

constexpr int PROMPT = CONTEXT - ANSWER;

INLINE Floats dot(const Row& a, const Row& b, Floats sum = Floats{}) {
  UNROLLED for (int i = 0; i < WIDTH; ++i) sum += a[i] * b[i];
  return sum;
}

// start + in w. Without `start`, the product alone.
template <size_t T, size_t I, size_t O>
INLINE Rows<T, O> product(const std::array<Floats, I>* in, const Matrix<I, O>& w, const std::array<Floats, O>* start = nullptr) {
  Rows<T, O> out;
  for (size_t t = 0; t < T; ++t) {
    UNROLLED for (size_t o = 0; o < O; ++o) {
      Floats sum = start ? start[t][o] + in[t][0] * w[0][o] : in[t][0] * w[0][o];
      UNROLLED for (size_t i = 1; i < I; ++i) sum += in[t][i] * w[i][o];
      out[t][o] = sum;
    }
  }
  return out;
}

// For out = in w: adds in' d_out to d_w, and returns d_in = d_out w'.
template <size_t T, size_t I, size_t O>
INLINE Rows<T, I> back_through(Rows<I, O>& d_w, const Rows<T, O>& d_out, const std::array<Floats, I>* in, const Matrix<I, O>& w) {
  // Eight sums at a time, in registers.
  for (size_t i = 0; i < I; i += 4)
    for (size_t o = 0; o < O; o += 2) {
      Floats sums[8];
      UNROLLED for (int n = 0; n < 8; ++n) sums[n] = d_w[i + n / 2][o + n % 2];
      for (size_t t = 0; t < T; ++t) {
        UNROLLED for (int n = 0; n < 8; ++n) sums[n] += in[t][i + n / 2] * d_out[t][o + n % 2];
      }
      UNROLLED for (int n = 0; n < 8; ++n) d_w[i + n / 2][o + n % 2] = sums[n];
    }
  Rows<T, I> d_in;
  for (size_t t = 0; t < T; ++t) {
    UNROLLED for (size_t i = 0; i < I; ++i) {
      Floats sum = d_out[t][0] * w[i][0];
      UNROLLED for (size_t o = 1; o < O; ++o) sum += d_out[t][o] * w[i][o];
      d_in[t][i] = sum;
    }
  }
  return d_in;
}

// RMSNorm, without its gain.
template <size_t T>
struct Normed {
  INLINE explicit Normed(const Rows<T, WIDTH>& x) {
    for (size_t t = 0; t < T; ++t) scale[t] = 2 / root(dot(x[t], x[t], all(WIDTH * 1e-8f)));
    for (size_t t = 0; t < T; ++t) {
      UNROLLED for (int i = 0; i < WIDTH; ++i) rows[t][i] = x[t][i] * scale[t];
    }
  }

  // Turns d_rows into d_x = (d_rows - rows mean(d_rows rows)) scale.
  INLINE void back(Rows<T, WIDTH>& d) const {
    for (size_t t = 0; t < T; ++t) {
      const Floats along = dot(d[t], rows[t]) / WIDTH;
      UNROLLED for (int i = 0; i < WIDTH; ++i) d[t][i] = (d[t][i] - rows[t][i] * along) * scale[t];
    }
  }

  Rows<T, WIDTH> rows;
  std::array<Floats, T> scale;
};

INLINE void add_to(Row* sums, const Rows<ANSWER, WIDTH>& more) {
  for (int t = 0; t < ANSWER; ++t) {
    UNROLLED for (int i = 0; i < WIDTH; ++i) sums[t][i] += more[t][i];
  }
}

// One query over the `seen` keys up to its own position. The keys are also the values.
struct Attention {
  INLINE void forward(Row& mixed, const Row& query, const Rows<CONTEXT, WIDTH>& keys, int seen) {
    Floats most = all(-INFINITY), sum = {};
    for (int j = 0; j < seen; ++j) most = larger(most, weights[j] = dot(query, keys[j]));
    Row sums = {};
    for (int j = 0; j < seen; ++j) {
      const Floats weight = weights[j] = two_to(weights[j] - most);
      sum += weight;
      UNROLLED for (int i = 0; i < WIDTH; ++i) sums[i] += weight * keys[j][i];
    }
    share = 1 / sum;
    UNROLLED for (int i = 0; i < WIDTH; ++i) mixed[i] = sums[i] * share;
  }

  // With p = weights share: d_score[j] = ln 2 p[j] d_mixed.(keys[j] - mixed). It also scales d_mixed by `share`.
  INLINE void backward(Row& d_query, Row& d_mixed, const Row& mixed, const Rows<CONTEXT, WIDTH>& keys, int seen) {
    Row scaled, sums = {};
    UNROLLED for (int i = 0; i < WIDTH; ++i) scaled[i] = (d_mixed[i] *= share) * (1 / LOG2_E);
    const Floats centre = -dot(scaled, mixed);
    for (int j = 0; j < seen; ++j) {
      const Floats d_score = d_scores[j] = weights[j] * dot(scaled, keys[j], centre);
      UNROLLED for (int i = 0; i < WIDTH; ++i) sums[i] += d_score * keys[j][i];
    }
    UNROLLED for (int i = 0; i < WIDTH; ++i) d_query[i] = sums[i];
  }

  std::array<Floats, CONTEXT> weights, d_scores;
  Floats share;
};

// Adds up the loss and the gradients of any number of groups, lane by lane.
class Passes {
 public:
  Passes(const Folded<float>& weights, int batch) : w_(weights), per_token_(1.0f / (float(batch) * ANSWER)) {
    for (int token = 0; token < VOCABULARY; ++token)
      for (int i = 0; i < WIDTH; ++i) table_[i][token / LANES][token % LANES] = w_.tokens[token][i];
  }

  void add(const Group& group) {
    Rows<CONTEXT, WIDTH> x;
    for (int t = 0; t < CONTEXT; ++t) {
      UNROLLED for (int i = 0; i < WIDTH; ++i) x[t][i] = look_up(table_[i], group.tokens[t]) + w_.positions[t][i];
    }
    const Normed<CONTEXT> normed(x);
    const auto keys = product<CONTEXT>(&normed.rows[0], w_.key);
    const auto queries = product<ANSWER>(&normed.rows[PROMPT], w_.query);
    std::array<Attention, ANSWER> attention;
    Rows<ANSWER, WIDTH> mixed, d_queries;
    for (int t = 0; t < ANSWER; ++t) attention[t].forward(mixed[t], queries[t], keys, PROMPT + t + 1);

    const auto d_stream = past_attention(product<ANSWER>(&mixed[0], w_.out, &x[PROMPT]), group);

    auto d_mixed = back_through(d_.out, d_stream, &mixed[0], w_.out);
    for (int t = 0; t < ANSWER; ++t) attention[t].backward(d_queries[t], d_mixed[t], mixed[t], keys, PROMPT + t + 1);
    auto d_x = back_through(d_.key, d_keys(attention, d_mixed, queries), &normed.rows[0], w_.key);
    add_to(&d_x[PROMPT], back_through(d_.query, d_queries, &normed.rows[PROMPT], w_.query));
    normed.back(d_x);
    add_to(&d_x[PROMPT], d_stream);
    back_through_embedding(group, d_x);
  }

  double loss() const { return loss_ * per_token_ / LOG2_E; }

  Folded<Floats> gradients() const {
    Folded<Floats> d = d_;
    for (int token = 0; token < VOCABULARY; ++token)
      for (int lane = 0; lane < LANES; ++lane)
        for (int i = 0; i < WIDTH; ++i) d.tokens[token][i][lane] = d_tokens_[lane][token][i];
    return d;
  }

 private:
  // The feed-forward layer, the head and the loss, there and back. Returns d_stream.
  INLINE Rows<ANSWER, WIDTH> past_attention(const Rows<ANSWER, WIDTH>& stream, const Group& group) {
    const Normed<ANSWER> fed(stream);
    Rows<ANSWER, HIDDEN> hidden = product<ANSWER>(&fed.rows[0], w_.up), slopes;
    for (int t = 0; t < ANSWER; ++t)
      for (int i = 0; i < HIDDEN; ++i) gelu(hidden[t][i], slopes[t][i]);
    const Normed<ANSWER> last(product<ANSWER>(&hidden[0], w_.down, &stream[0]));
    auto logits = product<ANSWER>(&last.rows[0], w_.head);
    cross_entropy(logits, group);

    auto d_last = back_through(d_.head, logits, &last.rows[0], w_.head);
    last.back(d_last);
    auto d_hidden = back_through(d_.down, d_last, &hidden[0], w_.down);
    for (int t = 0; t < ANSWER; ++t) {
      UNROLLED for (int i = 0; i < HIDDEN; ++i) d_hidden[t][i] *= slopes[t][i];
    }
    auto d_stream = back_through(d_.up, d_hidden, &fed.rows[0], w_.up);
    fed.back(d_stream);
    add_to(&d_stream[0], d_last);
    return d_stream;
  }

  // Adds to the loss, and replaces the logits by their gradient: scale (softmax - one_hot(target)).
  INLINE void cross_entropy(Rows<ANSWER, VOCABULARY>& logits, const Group& group) {
    // The loss is log2 of a product of sums, plus `gaps`. That takes one logarithm a sample instead of twelve.
    Floats sums = all(1), gaps = {};
    const Floats scale = group.weight * (per_token_ / LOG2_E);
    for (int t = 0; t < ANSWER; ++t) {
      auto& row = logits[t];
      const Ints target = group.tokens[PROMPT + t + 1];
      Floats most = row[0], wanted = row[0], sum = {};
      UNROLLED for (int v = 1; v < VOCABULARY; ++v) most = larger(most, row[v]), wanted = target == v ? row[v] : wanted;
      for (Floats& logit : row) sum += logit = two_to(logit - most);
      sums *= sum, gaps += most - wanted;
      const Floats share = scale / sum;
      UNROLLED for (int v = 0; v < VOCABULARY; ++v) row[v] = row[v] * share - (Floats)((Ints)scale & (target == v));
    }
    for (int lane = 0; lane < LANES; ++lane) loss_ += group.weight[lane] * (std::log2(sums[lane]) + gaps[lane]);
  }

  // A key's gradient comes from each query that saw it: once as a value, and once through its score.
  static INLINE Rows<CONTEXT, WIDTH> d_keys(const std::array<Attention, ANSWER>& attention, const Rows<ANSWER, WIDTH>& d_mixed,
                                            const Rows<ANSWER, WIDTH>& queries) {
    Rows<CONTEXT, WIDTH> out;
    for (int j = 0; j < CONTEXT; ++j) {
      Row as_value = {}, as_key = {};
      for (int t = std::max(0, j - PROMPT); t < ANSWER; ++t) {
        UNROLLED for (int i = 0; i < WIDTH; ++i) {
          as_value[i] += attention[t].weights[j] * d_mixed[t][i];
          as_key[i] += attention[t].d_scores[j] * queries[t][i];
        }
      }
      UNROLLED for (int i = 0; i < WIDTH; ++i) out[j][i] = as_value[i] + as_key[i];
    }
    return out;
  }

  // Lanes hold different tokens, so here each lane adds to a table of its own.
  INLINE void back_through_embedding(const Group& group, const Rows<CONTEXT, WIDTH>& d_x) {
    for (int t = 0; t < CONTEXT; ++t) {
      UNROLLED for (int i = 0; i < WIDTH; ++i) d_.positions[t][i] += d_x[t][i];
      Quad quads[LANES];
      transpose(d_x[t], quads);
      UNROLLED for (int lane = 0; lane < LANES; ++lane) d_tokens_[lane][group.tokens[t][lane]] += quads[quad_of(lane)];
    }
  }

  const Folded<float> w_;
  const float per_token_;
  std::array<std::array<Floats, 2>, WIDTH> table_ = {};
  Folded<Floats> d_ = {};
  Quad d_tokens_[LANES][VOCABULARY] = {};
  double loss_ = 0;
};
