// Two dense layers with a ReLU between them, and a softmax.
module @mlp {
  func.func public @main(%x: tensor<4x8xf32>, %w1: tensor<8x16xf32>, %w2: tensor<16x3xf32>) -> tensor<4x3xf32> {
    %hidden = stablehlo.dot_general %x, %w1, contracting_dims = [1] x [0] : (tensor<4x8xf32>, tensor<8x16xf32>) -> tensor<4x16xf32>
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %zeros = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> tensor<4x16xf32>
    %active = stablehlo.maximum %hidden, %zeros : tensor<4x16xf32>
    %logits = stablehlo.dot_general %active, %w2, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x3xf32>) -> tensor<4x3xf32>
    %odds = call @softmax(%logits) : (tensor<4x3xf32>) -> tensor<4x3xf32>
    return %odds : tensor<4x3xf32>
  }

  func.func private @softmax(%logits: tensor<4x3xf32>) -> tensor<4x3xf32> {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %powers = stablehlo.exponential %logits : tensor<4x3xf32>
    %sums = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
    %divisors = stablehlo.broadcast_in_dim %sums, dims = [0] : (tensor<4xf32>) -> tensor<4x3xf32>
    %odds = stablehlo.divide %powers, %divisors : tensor<4x3xf32>
    return %odds : tensor<4x3xf32>
  }
}
