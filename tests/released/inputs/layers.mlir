// Layers with calls, a counted loop, a branch, a composite and weights, whose bundle ids must never change.
func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %table = stablehlo.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17]> : tensor<18xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %row = stablehlo.dynamic_slice %table, %n, sizes = [4] : (tensor<18xi32>, tensor<i32>) -> tensor<4xi32> loc("net/embed/slice")
  %wide = stablehlo.convert %row : (tensor<4xi32>) -> tensor<4xf32> loc("net/embed/convert")
  %0 = stablehlo.add %x, %wide : tensor<4xf32> loc("net/embed/add")
  %1 = func.call @block(%0) : (tensor<4xf32>) -> tensor<4xf32> loc("net/h/0/block")
  %2 = func.call @block(%1) : (tensor<4xf32>) -> tensor<4xf32> loc("net/h/1/block")
  %3:2 = stablehlo.while(%i = %zero, %v = %2) : tensor<i32>, tensor<4xf32> cond {
    %stop = stablehlo.constant dense<2> : tensor<i32>
    %more = stablehlo.compare LT, %i, %stop : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32> loc("net/scan/count/add")
    %w = func.call @block(%v) : (tensor<4xf32>) -> tensor<4xf32> loc("net/scan/cell/block")
    stablehlo.return %next, %w : tensor<i32>, tensor<4xf32>
  } loc("net/scan/while")
  %4 = "stablehlo.case"(%n) ({
    %w = func.call @block(%3#1) : (tensor<4xf32>) -> tensor<4xf32>
    stablehlo.return %w : tensor<4xf32>
  }, {
    stablehlo.return %x : tensor<4xf32>
  }) : (tensor<i32>) -> tensor<4xf32> loc("net/head/case")
  %5 = stablehlo.composite "acme.block" %4 {decomposition = @block} : (tensor<4xf32>) -> tensor<4xf32> loc("net/head/composite")
  return %5 : tensor<4xf32>
}
func.func private @block(%x: tensor<4xf32>) -> tensor<4xf32> {
  %half = stablehlo.constant dense<0.5> : tensor<4xf32>
  %0 = stablehlo.multiply %x, %half : tensor<4xf32> loc("scale/mul")
  %1 = stablehlo.tanh %0 : tensor<4xf32> loc("act/tanh")
  return %1 : tensor<4xf32>
}
