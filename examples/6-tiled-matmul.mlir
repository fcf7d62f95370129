// Example: a matrix product is the same with and without tiling.

// DEFINE: %{lower} = --lower-affine --convert-scf-to-cf --convert-vector-to-llvm --convert-index-to-llvm --convert-arith-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm --convert-cf-to-llvm --reconcile-unrealized-casts
// DEFINE: %{run} = mlir-runner -e main --entry-point-result=void --shared-libs=%mlir_runner_utils
// RUN: mlir-opt %s --convert-linalg-to-affine-loops %{lower} | %{run} | FileCheck %s
// RUN: mlir-opt %s --convert-linalg-to-affine-loops --affine-loop-tile=tile-size=2 %{lower} | %{run} | FileCheck %s

memref.global "private" constant @a : memref<2x3xf32> = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]>
memref.global "private" constant @b : memref<3x2xf32> = dense<[[0.5, 1.0], [1.5, 2.0], [2.5, 3.0]]>
func.func private @printMemrefF32(memref<*xf32>)
func.func @main() {
  %a = memref.get_global @a : memref<2x3xf32>
  %b = memref.get_global @b : memref<3x2xf32>
  %zero = arith.constant 0.0 : f32
  %c = memref.alloc() : memref<2x2xf32>
  linalg.fill ins(%zero : f32) outs(%c : memref<2x2xf32>)
  linalg.matmul ins(%a, %b : memref<2x3xf32>, memref<3x2xf32>) outs(%c : memref<2x2xf32>)
  %any = memref.cast %c : memref<2x2xf32> to memref<*xf32>
  // CHECK: [11, 14]
  // CHECK-NEXT: [24.5, 32]
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  return
}
