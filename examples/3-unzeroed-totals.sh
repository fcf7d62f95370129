#!/bin/sh
# Example: column totals change from run to run
cat > totals.mlir <<'EOF'
memref.global "private" constant @sales : memref<3x4xi32> = dense<[[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]]>
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %sales = memref.get_global @sales : memref<3x4xi32>
  %totals = memref.alloc() : memref<4xi32>
  affine.for %row = 0 to 3 {
    affine.for %column = 0 to 4 {
      %sale = affine.load %sales[%row, %column] : memref<3x4xi32>
      %before = affine.load %totals[%column] : memref<4xi32>
      %after = arith.addi %before, %sale : i32
      affine.store %after, %totals[%column] : memref<4xi32>
    }
  }
  %any = memref.cast %totals : memref<4xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
EOF

LOWER="--lower-affine --convert-scf-to-cf --convert-vector-to-llvm --convert-index-to-llvm --convert-arith-to-llvm --finalize-memref-to-llvm --convert-func-to-llvm --convert-cf-to-llvm --reconcile-unrealized-casts"
run() { mlir-runner -e main --entry-point-result=void --shared-libs=libmlir_runner_utils.so,libmlir_c_runner_utils.so; }

mlir-opt totals.mlir $LOWER | run
mlir-opt totals.mlir --affine-scalrep $LOWER | run
