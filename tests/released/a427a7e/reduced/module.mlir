// Reduced by translate --reduce.
// MISMATCH: values differ: 2 of 4, first at [0]: expected 2.0, found 2.25 (result 0)
// Run here: translate --check-model --by=model . '--backend-command=sh echo.sh {module} {inputs} {outputs}' -o ../report
#loc = loc(unknown)
module {
  func.func public @main(%arg0: tensor<4xf32> loc(unknown)) -> tensor<4xf32> {
    %0 = stablehlo.floor %arg0 : tensor<4xf32> loc(#loc1)
    return %0 : tensor<4xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("models/chain.mlir":5:8)
