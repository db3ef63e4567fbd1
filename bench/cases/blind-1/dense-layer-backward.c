// The backward pass of a fully connected layer with ReLU: the gradients of its input, weights and bias in one sweep.
#include "harness.h"

typedef struct {
  int inputs, outputs;
  float *weights, *weight_gradient, *bias_gradient;
} Layer;

KERNEL void backward(Layer *layer, int batch, const float *input, const float *output, const float *output_gradient,
                     float *input_gradient) {
  for (int b = 0; b < batch; b++)
    for (int o = 0; o < layer->outputs; o++) {
      float delta = output[b * layer->outputs + o] > 0.75f ? output_gradient[b * layer->outputs + o] : 0.0f;
      layer->bias_gradient[o] += delta;
      for (int i = 0; i < layer->inputs; i++) {
        layer->weight_gradient[o * layer->inputs + i] += delta * input[b * layer->inputs + i];
        input_gradient[b * layer->inputs + i] += delta * layer->weights[o * layer->inputs + i];
      }
    }
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1000);
  size_t batch = n / 2 + 1, inputs = n + 24, outputs = n;
  Layer layer = {inputs, outputs, new_floats(inputs * outputs), new_floats(inputs * outputs), new_floats(outputs)};
  float *input = new_floats(batch * inputs), *input_gradient = new_floats(batch * inputs);
  float *output = new_floats(batch * outputs), *output_gradient = new_floats(batch * outputs);

  double start = now();
  backward(&layer, batch, input, output, output_gradient, input_gradient);
  double seconds = now() - start;

  digest(layer.weight_gradient, inputs * outputs * sizeof(float));
  digest(layer.bias_gradient, outputs * sizeof(float));
  digest(input_gradient, batch * inputs * sizeof(float));
  print_hash();
  print_seconds(seconds);
  free(layer.weights), free(layer.weight_gradient), free(layer.bias_gradient);
  free(input), free(input_gradient), free(output), free(output_gradient);
}
