// A temporary copy of a function on which LLVM's passes can run. src/llvm/function/preview.rs selects the passes.

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <memory>
#include <utility>

using namespace llvm;

// Appends an unnamed copy of `source`, without debug info, to its module.
extern "C" LLVMValueRef polyloom_copy_function(LLVMValueRef source) {
  Function *original = unwrap<Function>(source);
  Function *copy = Function::Create(original->getFunctionType(), GlobalValue::ExternalLinkage,
                                    original->getAddressSpace(), "", original->getParent());
  ValueToValueMapTy mapping;
  for (Argument &argument : original->args()) {
    mapping[&argument] = copy->getArg(argument.getArgNo());
  }
  SmallVector<ReturnInst *> returns;
  CloneFunctionInto(copy, original, mapping, CloneFunctionChangeType::LocalChangesOnly, returns);
  stripDebugInfo(*copy);
  return wrap(copy);
}

// Sets the debug line of `instruction`, in a scope that belongs to no compile unit.
extern "C" void polyloom_set_line(LLVMValueRef instruction, unsigned line) {
  LLVMContext &context = unwrap(instruction)->getContext();
  DISubprogram *scope = DISubprogram::get(context, nullptr, "", "", nullptr, 0, nullptr, 0, nullptr, 0, 0,
                                          DINode::FlagZero, DISubprogram::SPFlagZero, nullptr);
  unwrap<Instruction>(instruction)->setDebugLoc(DILocation::get(context, line, 0, scope));
}

// Runs the function passes of `pipeline` with the host's analyses, and discards their diagnostics.
// Returns false if `pipeline` does not parse.
extern "C" bool polyloom_run_passes(FunctionAnalysisManager *analyses, LLVMValueRef function, const char *pipeline) {
  FunctionPassManager passes;
  if (errorToBool(PassBuilder().parsePassPipeline(passes, pipeline))) {
    return false;
  }
  LLVMContext &context = unwrap(function)->getContext();
  std::unique_ptr<DiagnosticHandler> hostHandler = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::make_unique<DiagnosticHandler>());
  context.setDiagnosticHandlerCallBack([](const DiagnosticInfo * /*diagnostic*/, void * /*state*/) {});
  passes.run(*unwrap<Function>(function), *analyses);
  context.setDiagnosticHandler(std::move(hostHandler), true);
  return true;
}

// Erases `function`, its analyses, and the unused declarations that passes have appended after it.
extern "C" void polyloom_erase_copy(FunctionAnalysisManager *analyses, LLVMValueRef function) {
  Function *copy = unwrap<Function>(function);
  analyses->clear(*copy, "");
  copy->dropAllReferences();
  for (Function &appended : make_early_inc_range(make_range(copy->getIterator(), copy->getParent()->end()))) {
    if (appended.use_empty()) {
      appended.eraseFromParent();
    }
  }
}
