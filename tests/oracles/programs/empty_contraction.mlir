// IREE 3.14 divides by the empty dimension when it names the dispatch.
func.func @main(%lhs: tensor<6x0xf32>, %rhs: tensor<0x5xf32>) -> tensor<6x5xf32> {
  %product = stablehlo.dot_general %lhs, %rhs, contracting_dims = [1] x [0] : (tensor<6x0xf32>, tensor<0x5xf32>) -> tensor<6x5xf32>
  return %product : tensor<6x5xf32>
}
