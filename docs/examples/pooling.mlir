// A small signal model whose third layer crops its input and then sums over a sliding window.
// The XLA of jaxlib 0.10.2 merges the crop into the window's padding (openxla/xla#48715). That of 0.12.2 is right.
func.func public @main(%x: tensor<1x32xf32> loc("x"), %w_in: tensor<32x24xf32> loc("w_in"), %w_out: tensor<20x8xf32> loc("w_out")) -> tensor<1x8xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %projected = stablehlo.dot_general %x, %w_in, contracting_dims = [1] x [0] : (tensor<1x32xf32>, tensor<32x24xf32>) -> tensor<1x24xf32> loc("project/dot")
  %gate = stablehlo.logistic %projected : tensor<1x24xf32> loc("gate/logistic")
  %gated = stablehlo.multiply %projected, %gate : tensor<1x24xf32> loc("gate/multiply")
  %cropped = stablehlo.pad %gated, %zero, low = [0, -4], high = [0, 0], interior = [1, 0] : (tensor<1x24xf32>, tensor<f32>) -> tensor<1x20xf32> loc("pool/crop")
  %pooled = "stablehlo.reduce_window"(%cropped, %zero) <{window_dimensions = array<i64: 1, 5>, padding = dense<[[0, 0], [4, 0]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<1x20xf32>, tensor<f32>) -> tensor<1x20xf32> loc("pool/window")
  %squashed = stablehlo.tanh %pooled : tensor<1x20xf32> loc("squash/tanh")
  %scores = stablehlo.dot_general %squashed, %w_out, contracting_dims = [1] x [0] : (tensor<1x20xf32>, tensor<20x8xf32>) -> tensor<1x8xf32> loc("head/dot")
  return %scores : tensor<1x8xf32>
}
