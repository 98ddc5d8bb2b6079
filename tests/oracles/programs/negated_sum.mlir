// IREE 3.14 finds no neutral element for this reduction when it generates code for gfx942.
func.func @main(%rows: tensor<16x384xf32>) -> tensor<16xf32> {
  %start = stablehlo.constant dense<0.0> : tensor<f32>
  %negated = stablehlo.negate %rows : tensor<16x384xf32>
  %sums = stablehlo.reduce(%negated init: %start) applies stablehlo.add across dimensions = [1] : (tensor<16x384xf32>, tensor<f32>) -> tensor<16xf32>
  return %sums : tensor<16xf32>
}
