// Trains the model of adder.py without a framework: `mode: native`. It starts from the weights that Python drew.
#include <omp.h>

#include <cstring>
#include <optional>
#include <protocol.hpp>

#include "native/adder_passes.hpp"

using fairstep::now_ns;
using fairstep::Reply;
using fairstep::Request;

// A struct of numbers, seen as one array.
template <class Number, class Struct>
using Flat = std::array<Number, sizeof(Struct) / sizeof(Number)>;

template <class To, class From>
To as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

using Weights = Flat<float, Parameters>;
static_assert(sizeof(Weights) == 311 * sizeof(float));

double learning_rate(int64_t step) {
  constexpr double PEAK = 0.02, RAMP = 1'350, COSINE_END = 162'000;
  if (step < RAMP) return PEAK * (step + 1) / RAMP;
  if (step < COSINE_END) return PEAK * (0.1 + 0.9 * (1 + std::cos(M_PI * (step - RAMP) / (COSINE_END - RAMP))) / 2);
  return step < 262'000 ? 0.001 : step < 312'000 ? 0.0003 : step < 400'000 ? 0.0001 : 0.00005;
}

struct AdamW {
  void update(const Weights& gradient) {
    constexpr double BETA1 = 0.9, BETA2 = 0.999, DECAY = 0.01, CLIP_NORM = 1;
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < gradient.size(); ++i) squares += gradient[i] * gradient[i];
    const double rate = learning_rate(steps++);
    const float clip = std::min(1.0, CLIP_NORM / (std::sqrt(squares) + 1e-6)), kept = 1 - rate * DECAY;
    const float size = rate / (1 - std::pow(BETA1, steps)), unbias = 1 / std::sqrt(1 - std::pow(BETA2, steps));
    for (size_t i = 0; i < weights.size(); ++i) {
      const float g = gradient[i] * clip;
      mean[i] += float(1 - BETA1) * (g - mean[i]);
      square[i] = float(BETA2) * square[i] + float(1 - BETA2) * g * g;
      weights[i] = weights[i] * kept - size * mean[i] / (std::sqrt(square[i]) * unbias + 1e-8f);
    }
  }

  Weights weights, mean = {}, square = {};
  int64_t steps = 0;
};

// What one thread's samples add to a step.
struct alignas(128) Share {
  Flat<float, Folded<float>> gradient;
  double loss;
};

// Each thread keeps a whole optimizer and adds the shares in the same order, so a step needs just one barrier.
struct alignas(128) Replica {
  AdamW optimizer;
  Sampler sampler;
  std::vector<Group> groups;
  Weights gradient;
  Share shares[2];  // Used in turn, since a fast thread writes the next while a slow one still reads the last.
};

class Trainer {
 public:
  Trainer(uint32_t seed, int batch) : batch_(batch) {
    AdamW optimizer;
    fairstep::load_weights(optimizer.weights);
    int threads = 1;
#pragma omp parallel
#pragma omp single
    threads = omp_get_num_threads();
    replicas_.assign(threads, {optimizer, Sampler(seed, batch), {}, {}, {}});
  }

  Reply run(int steps, bool split) {
    std::vector<int64_t> step_ns(steps), data_ns(steps), update_ns(steps);
    std::vector<double> losses(steps);
#pragma omp parallel num_threads(replicas_.size())
    {
      const int thread = omp_get_thread_num();
      int64_t began = now_ns();
      for (int step = 0; step < steps; ++step) {
        make_data(thread);
        const int64_t drawn = split ? now_ns() : began;
        const double loss = learn(replicas_[thread]);
        if (thread) continue;
        const int64_t ended = now_ns();
        step_ns[step] = ended - began, data_ns[step] = drawn - began, update_ns[step] = ended - drawn;
        losses[step] = loss, began = ended;
      }
    }
    Reply reply;
    reply.with("step_ns", step_ns).with("loss", losses).with("items", std::vector<int>(steps, batch_));
    if (split) reply.with("parts_ns", Reply().with("data", data_ns).with("update", update_ns));
    return reply.with("threads", int(replicas_.size())).with("path", "native");
  }

  const Replica& first() const { return replicas_[0]; }

 private:
  void make_data(int thread) {
    Replica& own = replicas_[thread];
    const int64_t groups = (batch_ + LANES - 1) / LANES, threads = replicas_.size(), first = groups * thread / threads;
    own.groups.resize(groups * (thread + 1) / threads - first);
    own.sampler.draw(own.optimizer.steps);
    for (size_t group = 0; group < own.groups.size(); ++group) own.sampler.encode((first + group) * LANES, own.groups[group]);
  }

  double learn(Replica& own) {
    const auto parameters = as<Parameters>(own.optimizer.weights);
    const int turn = own.optimizer.steps % 2;
    Passes passes(fold(parameters), batch_);
    for (const Group& group : own.groups) passes.add(group);
    const auto by_lane = as<Flat<Floats, Folded<Floats>>>(passes.gradients());
    for (size_t i = 0; i < by_lane.size(); ++i) own.shares[turn].gradient[i] = total(by_lane[i]);
    own.shares[turn].loss = passes.loss();
#pragma omp barrier
    Share whole = {};
    for (const Replica& replica : replicas_) {
      for (size_t i = 0; i < whole.gradient.size(); ++i) whole.gradient[i] += replica.shares[turn].gradient[i];
      whole.loss += replica.shares[turn].loss;
    }
    own.gradient = as<Weights>(unfold(parameters, as<Folded<float>>(whole.gradient)));
    own.optimizer.update(own.gradient);
    return whole.loss;
  }

  int batch_;
  std::vector<Replica> replicas_;
};

constexpr const char* SHORTCUTS =
    "Like the PyTorch model, it computes only keys for the 21 positions that the loss never sees. Unlike it, it skips "
    "the 66 of 396 attention scores that the causal mask hides, and multiplies the query and key factors out once a step.";

int main() {
  std::optional<Trainer> trainer;
  return fairstep::serve([&](const Request& request) -> Reply {
    const std::string op = request.text("op");
    if (op == "start") {
      if (request.text("params.sampler", "vectorised") != "vectorised")
        throw fairstep::Unsupported("The C++ trainer has only the vectorised sampler.");
      trainer.emplace(request.integer("seed", 0), request.integer("params.batch", 512));
      return Reply().with("parameters", int(Weights().size())).with("optimizer", "AdamW (C++)").with("shortcuts", SHORTCUTS);
    }
    if (op == "rate") return Reply().with("rate", learning_rate(request.integer("step", 0)));  // For the tests.
    if (!trainer) throw std::runtime_error("the first request must be 'start'");
    if (op == "run") return trainer->run(request.integer("steps", 1), request.flag("split"));
    if (op == "memory") return Reply().with("peak_bytes", fairstep::peak_bytes());
    if (op == "save") return fairstep::save_weights(trainer->first().optimizer.weights);
    if (op == "gradient") {  // Of the last step, before clipping. The tests hold it against autograd's.
      const Weights& gradient = trainer->first().gradient;
      return Reply().with("gradient", std::vector<double>(gradient.begin(), gradient.end()));
    }
    return Reply();  // It has no chores, census or trace.
  });
}
