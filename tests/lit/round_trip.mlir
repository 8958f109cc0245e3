// RUN: translate --serialize --target=1.0.0 %s | translate --deserialize --print-stablehlo-version | FileCheck %s
// RUN: translate --serialize --deserialize --print-stablehlo-version --target=1.0.0 %s | FileCheck %s

// CHECK: // Reading portable artifact with StableHLO version: 1.0.0
// CHECK: func.func @main
// CHECK-NEXT: stablehlo.constant dense<[1, 2]> : tensor<2xi32>
func.func @main() -> tensor<2xi32> {
  %0 = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  return %0 : tensor<2xi32>
}
