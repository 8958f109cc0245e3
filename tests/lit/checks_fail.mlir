// Each kind of check can fail, on both engines, and the later chunks still run.
// RUN: translate --interpret --engine=reference --split-input-file --verify-diagnostics --probe-output-dir=%t %s
// RUN: translate --interpret --engine=xla --split-input-file --verify-diagnostics --probe-output-dir=%t %s

func.func @main() {
  %a = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %b = stablehlo.abs %a : tensor<2xi32>
  check.expect_eq %a, %b : tensor<2xi32>
  %c = stablehlo.multiply %a, %a : tensor<2xi32>
  // expected-error @+1 {{tolerance 0: 4 (actual) vs 2 (expected) at index [1]}}
  check.expect_eq %c, %a : tensor<2xi32>
  return
}

// -----

func.func @main() {
  %a = stablehlo.constant dense<[[1.0], [2.0]]> : tensor<2x1xbf16>
  check.expect_eq_const %a, dense<[[1.0],
                                   [2.0]]> : tensor<2x1xbf16>
  // expected-error @+1 {{2.000000e+00 (actual) vs 2.500000e+00 (expected) at index [1, 0]}}
  "check.expect_eq_const"(%a) <{value = dense<[[1.0], [2.5]]> : tensor<2x1xbf16>}> : (tensor<2x1xbf16>) -> ()
  return
}

// -----

func.func @main() {
  %a = stablehlo.constant dense<(1.0, 1.0)> : tensor<complex<f32>>
  %b = stablehlo.constant dense<(1.0, 1.0005)> : tensor<complex<f32>>
  check.expect_almost_eq %a, %b, tolerance = 0.001 : tensor<complex<f32>>
  // expected-error @+1 {{tolerance 0.0001}}
  check.expect_almost_eq %a, %b : tensor<complex<f32>>
  return
}

// -----

func.func @main() {
  %a = stablehlo.constant dense<0x7FC00000> : tensor<f32>
  check.expect_almost_eq_const %a, dense<0x7FC00001> : tensor<f32>
  // expected-error @+1 {{tolerance 0.5: 0x7FC00000 (actual) vs 1.000000e+00 (expected)}}
  check.expect_almost_eq_const %a, dense<1.0> : tensor<f32> {tolerance = 0.5 : f64}
  return
}

// -----

// The smallest numbers on either side of zero are 2 ULP apart.
func.func @main() {
  %a = stablehlo.constant dense<0x00000001> : tensor<f32>
  %b = stablehlo.constant dense<0x80000001> : tensor<f32>
  check.expect_close %a, %b, max_ulp_difference = 2 : tensor<f32>, tensor<f32>
  // expected-error @+1 {{a tolerance of 1 ULP}}
  check.expect_close %a, %b, max_ulp_difference = 1 : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @main() {
  %a = stablehlo.constant dense<true> : tensor<i1>
  %b = stablehlo.not %a : tensor<i1>
  %p = interpreter.probe %a, probe_id = "p" : tensor<i1>
  check.expect_serialized_eq %p, probe_id = "p" : tensor<i1>
  // expected-error @+1 {{true (actual) vs false (expected)}}
  check.expect_serialized_eq %b, probe_id = "p", iter = 0 : tensor<i1>
  return
}

// -----

func.func @main() {
  %one = stablehlo.constant dense<0x3F800000> : tensor<f32>
  %near = stablehlo.constant dense<0x3F800003> : tensor<f32>
  %far = stablehlo.constant dense<0x3F800004> : tensor<f32>
  stablehlo.custom_call @check.expect_close(%one, %near) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()
  // expected-error @+1 {{a tolerance of 3 ULP}}
  stablehlo.custom_call @check.expect_close(%one, %far) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()
  return
}

// -----

func.func @main() {
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %near = stablehlo.constant dense<1.0009> : tensor<f32>
  %far = stablehlo.constant dense<1.0011> : tensor<f32>
  stablehlo.custom_call @check.expect_almost_eq(%one, %near) : (tensor<f32>, tensor<f32>) -> ()
  // expected-error @+1 {{tolerance 0.001}}
  stablehlo.custom_call @check.expect_almost_eq(%one, %far) : (tensor<f32>, tensor<f32>) -> ()
  return
}

// -----

func.func @main() {
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %near = stablehlo.constant dense<1.00009> : tensor<f32>
  %far = stablehlo.constant dense<1.00011> : tensor<f32>
  %same = stablehlo.custom_call @check.eq(%one, %near) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  check.expect_eq_const %same, dense<true> : tensor<i1>
  // expected-error @+1 {{check.eq failed: Element values don't match with tolerance 0.0001}}
  %differs = stablehlo.custom_call @check.eq(%one, %far) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return
}

// -----

// In a callee, in a loop: 0 and 1 equal their squares, and 2 does not.
func.func private @square_is_same(%i: tensor<i32>) {
  %square = stablehlo.multiply %i, %i : tensor<i32>
  // expected-error @+1 {{4 (actual) vs 2 (expected)}}
  stablehlo.custom_call @check.expect_eq(%square, %i) : (tensor<i32>, tensor<i32>) -> ()
  return
}

func.func @main() {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %ten = stablehlo.constant dense<10> : tensor<i32>
  %r = stablehlo.while(%i = %zero) : tensor<i32>
  cond {
    %go = stablehlo.compare LT, %i, %ten : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    func.call @square_is_same(%i) : (tensor<i32>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return
}

// -----

func.func @main() -> tensor<2xi32> {
  %a = stablehlo.constant dense<[4, 1]> : tensor<2xi32>
  %one = stablehlo.constant dense<1> : tensor<2xi32>
  %b = stablehlo.subtract %a, %one : tensor<2xi32>
  // expected-error @+1 {{integer division by zero in 'stablehlo.remainder', at index [1]}}
  %r = stablehlo.remainder %a, %b : tensor<2xi32>
  return %r : tensor<2xi32>
}

// -----

func.func @main() -> tensor<f32> {
  // expected-error @+1 {{acme_kernel}}
  %r = stablehlo.custom_call @acme_kernel() : () -> tensor<f32>
  return %r : tensor<f32>
}
