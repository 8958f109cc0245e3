// A small signal model whose third layer crops its input and then sums over a sliding window.
// The XLA of jaxlib 0.10.2 merges the crop into the window's padding (openxla/xla#48715). Newer ones are right.
func.func public @main(%x: tensor<4x32xf32> loc("x"), %w_in: tensor<32x24xf32> loc("w_in"), %w_out: tensor<20x8xf32> loc("w_out")) -> tensor<4x8xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %projected = stablehlo.dot_general %x, %w_in, contracting_dims = [1] x [0] : (tensor<4x32xf32>, tensor<32x24xf32>) -> tensor<4x24xf32> loc("project/dot")
  %gate = stablehlo.logistic %projected : tensor<4x24xf32> loc("gate/logistic")
  %gated = stablehlo.multiply %projected, %gate : tensor<4x24xf32> loc("gate/multiply")
  %cropped = stablehlo.pad %gated, %zero, low = [0, -4], high = [0, 0], interior = [1, 0] : (tensor<4x24xf32>, tensor<f32>) -> tensor<7x20xf32> loc("pool/crop")
  %pooled = "stablehlo.reduce_window"(%cropped, %zero) <{window_dimensions = array<i64: 1, 5>, window_strides = array<i64: 2, 1>, padding = dense<[[0, 0], [4, 0]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<7x20xf32>, tensor<f32>) -> tensor<4x20xf32> loc("pool/window")
  %squashed = stablehlo.tanh %pooled : tensor<4x20xf32> loc("squash/tanh")
  %scores = stablehlo.dot_general %squashed, %w_out, contracting_dims = [1] x [0] : (tensor<4x20xf32>, tensor<20x8xf32>) -> tensor<4x8xf32> loc("head/dot")
  return %scores : tensor<4x8xf32>
}
