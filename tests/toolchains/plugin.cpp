// A plugin with a dialect and a pass. The pass lowers `foo.seven` to a constant.
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

namespace {
struct FooDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FooDialect)
  explicit FooDialect(MLIRContext *context)
      : Dialect("foo", context, TypeID::get<FooDialect>()) {
    allowUnknownOperations();
  }
  static StringRef getDialectNamespace() { return "foo"; }
};

struct LowerFoo : PassWrapper<LowerFoo, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerFoo)
  StringRef getArgument() const final { return "lower-foo"; }
  void runOnOperation() final {
    getOperation().walk([](Operation *op) {
      if (op->getName().getStringRef() != "foo.seven")
        return;
      OpBuilder builder(op);
      OperationState constant(op->getLoc(), "arith.constant");
      constant.addTypes(builder.getI32Type());
      constant.addAttribute("value", builder.getI32IntegerAttr(7));
      op->replaceAllUsesWith(builder.create(constant));
      op->erase();
    });
  }
};
} // namespace

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "foo", "1",
          [](DialectRegistry *registry) { registry->insert<FooDialect>(); }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "foo", "1", [] { PassRegistration<LowerFoo>(); }};
}
