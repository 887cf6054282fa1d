// Prints the GFLOP/s of nothing but fp32 multiply-adds on every thread: the arithmetic ceiling of this processor.
#include <omp.h>
#include <stdio.h>

#if defined(__AVX512F__)
constexpr int LANES = 16, CHAINS = 24;
#elif defined(__AVX__)
constexpr int LANES = 8, CHAINS = 12;
#elif defined(__aarch64__)
constexpr int LANES = 4, CHAINS = 24;
#else
constexpr int LANES = 4, CHAINS = 12;
#endif
constexpr int ROUNDS = 1'000'000;
constexpr double SECONDS = 0.4;

using Floats = float __attribute__((vector_size(4 * LANES)));
volatile float opaque = 0.5f;  // Or the compiler would work the loop out, and drop it.

int main() {
  double best = 0;
  for (const double deadline = omp_get_wtime() + SECONDS; omp_get_wtime() < deadline;) {
    double flops = 0;
    const double began = omp_get_wtime();
#pragma omp parallel reduction(+ : flops)
    {
      const Floats half = Floats{} + opaque;
      Floats chains[CHAINS];
      for (Floats& chain : chains) chain = Floats{} + opaque;
      for (int round = 0; round < ROUNDS; ++round) {
#pragma GCC unroll 24
        for (Floats& chain : chains) chain = chain * half + half;
      }
      float sum = 0;
      for (const Floats& chain : chains)
        for (int lane = 0; lane < LANES; ++lane) sum += chain[lane];
      flops = sum > 0 ? 2.0 * LANES * CHAINS * ROUNDS : 0;
    }
    const double rate = flops / (omp_get_wtime() - began) / 1e9;
    best = rate > best ? rate : best;
  }
  printf("%f\n", best);
}
