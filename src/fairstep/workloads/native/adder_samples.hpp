// The batches of `vectorised_samples` in adder.py, number for number.
#pragma once

#include <algorithm>
#include <vector>

#include "lanes.hpp"

constexpr int DIGITS = 10, PLUS = 10, EQUALS = 11, END = 13, CONTEXT = 33;

// As many samples as there are lanes. Lanes past the batch's end have no weight.
struct Group {
  std::array<Ints, CONTEXT + 1> tokens;
  Floats weight;
};

// The Mersenne Twister, which is also torch's generator. std::mt19937 gives one number a call, several times slower.
class Twister {
 public:
  explicit Twister(uint32_t seed) {
    for (uint32_t i = 0; i < N; ++i) state_[i] = i ? 1812433253 * (state_[i - 1] ^ state_[i - 1] >> 30) + i : seed;
  }

  void fill(std::vector<uint32_t>& numbers) {
    for (size_t done = 0; done < numbers.size();) {
      if (used_ == N) twist();
      const size_t count = std::min(N - used_, numbers.size() - done);
      for (size_t i = 0; i < count; ++i) numbers[done + i] = tempered(state_[used_ + i]);
      done += count, used_ += count;
    }
  }

 private:
  static constexpr size_t N = 624, M = 397;

  static uint32_t tempered(uint32_t y) {
    y ^= y >> 11;
    y ^= y << 7 & 0x9d2c5680;
    y ^= y << 15 & 0xefc60000;
    return y ^ y >> 18;
  }

  static uint32_t mixed(uint32_t own, uint32_t next) {
    return ((own & 0x80000000) | (next & 0x7fffffff)) >> 1 ^ (-(next & 1) & 0x9908b0df);
  }

  void twist() {
    for (size_t i = 0; i < N - M; ++i) state_[i] = state_[i + M] ^ mixed(state_[i], state_[i + 1]);
    for (size_t i = N - M; i < N - 1; ++i) state_[i] = state_[i + M - N] ^ mixed(state_[i], state_[i + 1]);
    state_[N - 1] = state_[M - 1] ^ mixed(state_[N - 1], state_[0]);
    used_ = 0;
  }

  uint32_t state_[N];
  size_t used_ = N;
};

// Every thread has one, and draws the whole batch's numbers. That is cheaper than waiting for another thread to.
class Sampler {
 public:
  Sampler(uint32_t seed, int batch) : twister_(seed), batch_(batch), drawn_(5 * size_t(batch)) {}

  void draw(int64_t step) {
    most_digits_ = step < 2'000 ? 3 : step < 7'000 ? 6 : DIGITS;
    twister_.fill(drawn_);
  }

  void encode(int first, Group& group) const {
    constexpr double BOUNDS[] = {1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10};
    // Operands in two halves of five digits, which fit a lane.
    Ints low[2] = {}, high[2] = {};
    group.weight = Floats{};
    for (int lane = 0; lane < std::min(LANES, batch_ - first); ++lane) {
      const size_t sample = first + lane;
      const double bound = BOUNDS[drawn_[sample] % most_digits_];
      for (int side = 0; side < 2; ++side) {
        const uint32_t* pair = &drawn_[batch_ + 2 * (side * size_t(batch_) + sample)];
        const int64_t bits = int64_t(pair[0] & 0x1fffff) << 32 | pair[1];
        const uint64_t operand = int64_t(double(bits) * 0x1p-53 * bound);
        low[side][lane] = operand % 100'000, high[side][lane] = operand / 100'000;
      }
      group.weight[lane] = 1;
    }
    auto& tokens = group.tokens;
    Ints carry = {};
    UNROLLED for (int place = 0; place < DIGITS; ++place) {
      Ints* halves = place < 5 ? low : high;
      const Ints a = take_digit(halves[0]), b = take_digit(halves[1]), sum = a + b + carry;
      carry = -(sum > 9);
      tokens[DIGITS - 1 - place] = a;
      tokens[2 * DIGITS - place] = b;
      tokens[2 * DIGITS + 2 + place] = sum - (-carry & 10);
    }
    tokens[DIGITS] = Ints{} + PLUS;
    tokens[2 * DIGITS + 1] = Ints{} + EQUALS;
    tokens[CONTEXT - 1] = carry;
    tokens[CONTEXT] = Ints{} + END;
  }

 private:
  // Dividing as floats is exact below 100,000, and vectors have no integer division.
  static INLINE Ints take_digit(Ints& number) {
    const Ints rest = __builtin_convertvector(__builtin_convertvector(number, Floats) * 0.1f + 0.05f, Ints);
    const Ints digit = number - rest * 10;
    number = rest;
    return digit;
  }

  Twister twister_;
  int batch_;
  uint32_t most_digits_ = DIGITS;
  std::vector<uint32_t> drawn_;
};
