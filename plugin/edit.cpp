// Edits of IR that LLVM's C API lacks. src/emit decides where they apply.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

// Gives `generated` a DISubprogram, in the compile unit and at the line of `original`.
extern "C" void polyloom_add_subprogram(LLVMValueRef generated, LLVMValueRef original) {
  const DISubprogram *originalScope = unwrap<Function>(original)->getSubprogram();
  if (originalScope == nullptr) {
    return;
  }
  Function *function = unwrap<Function>(generated);
  DIBuilder builder(*function->getParent(), false, originalScope->getUnit());
  DISubprogram *scope = builder.createFunction(
      originalScope->getFile(), function->getName(), function->getName(), originalScope->getFile(),
      originalScope->getLine(), builder.createSubroutineType(builder.getOrCreateTypeArray({})),
      originalScope->getLine(), DINode::FlagArtificial,
      DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized | DISubprogram::SPFlagLocalToUnit);
  function->setSubprogram(scope);
  builder.finalizeSubprogram(scope);
}

// Adds `property` to the metadata of the loop whose header is `header`, if there is one.
extern "C" void polyloom_tag_loop(FunctionAnalysisManager *analyses, LLVMBasicBlockRef header,
                                  LLVMMetadataRef property) {
  BasicBlock *block = unwrap(header);
  const Loop *loop = analyses->getResult<LoopAnalysis>(*block->getParent()).getLoopFor(block);
  if (loop != nullptr && loop->getHeader() == block) {
    loop->setLoopID(
        makePostTransformationMetadata(block->getContext(), loop->getLoopID(), {}, unwrap<MDNode>(property)));
  }
}

// Attaches loop metadata with `properties` to the branch `latch`.
extern "C" void polyloom_set_loop_metadata(LLVMValueRef latch, LLVMMetadataRef *properties, size_t count) {
  auto *branch = unwrap<Instruction>(latch);
  SmallVector<MDNode *> nodes;
  for (LLVMMetadataRef property : ArrayRef(properties, count)) {
    nodes.push_back(unwrap<MDNode>(property));
  }
  branch->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(branch->getContext(), nullptr, {}, nodes));
}

// Returns a new block that takes over the edges from `entries` to `header`.
extern "C" LLVMBasicBlockRef polyloom_split_predecessors(LLVMBasicBlockRef header, LLVMBasicBlockRef *entries,
                                                         size_t count) {
  SmallVector<BasicBlock *> blocks;
  for (LLVMBasicBlockRef entry : ArrayRef(entries, count)) {
    blocks.push_back(unwrap(entry));
  }
  return wrap(SplitBlockPredecessors(unwrap(header), blocks, ".polyloom"));
}

// Moves the terminator of `head` to a new block, which it returns, and leaves `head` without one.
extern "C" LLVMBasicBlockRef polyloom_split_terminator(LLVMBasicBlockRef head) {
  BasicBlock *block = unwrap(head);
  BasicBlock *tail = block->splitBasicBlock(block->getTerminator(), "polyloom.fallback");
  block->getTerminator()->eraseFromParent();
  return wrap(tail);
}

// Rewrites each use of `original` to whichever of `original` and `alternative` was executed last, inserting PHIs.
extern "C" void polyloom_rewrite_uses(LLVMValueRef original, LLVMValueRef alternative) {
  auto *first = unwrap<Instruction>(original);
  auto *second = unwrap<Instruction>(alternative);
  SSAUpdater updater;
  updater.Initialize(first->getType(), first->getName());
  updater.AddAvailableValue(first->getParent(), first);
  updater.AddAvailableValue(second->getParent(), second);
  for (Use *use : to_vector(make_pointer_range(first->uses()))) {
    const auto *user = cast<Instruction>(use->getUser());
    if (isa<PHINode>(user) || user->getParent() != first->getParent()) {
      updater.RewriteUse(*use);
    }
  }
  updater.UpdateDebugValues(first);
}

extern "C" bool polyloom_inline(LLVMValueRef call) {
  InlineFunctionInfo info;
  return InlineFunction(*unwrap<CallBase>(call), info).isSuccess();
}

extern "C" void polyloom_add_global_destructor(LLVMValueRef callee) {
  Function *function = unwrap<Function>(callee);
  const int defaultPriority = 65535;
  appendToGlobalDtors(*function->getParent(), function, defaultPriority);
}

// Adds `global` to `llvm.compiler.used`, so that no pass removes it.
extern "C" void polyloom_mark_used(LLVMValueRef global) {
  auto *value = unwrap<GlobalValue>(global);
  appendToCompilerUsed(*value->getParent(), value);
}

// Invalidates every analysis of `function` if it `changed`. Otherwise invalidates only the pipeline's ScalarEvolution,
// which an alias query may have used. The plugin's own queries use the private instance in scev.cpp.
extern "C" void polyloom_invalidate(FunctionAnalysisManager *analyses, LLVMValueRef function, bool changed) {
  PreservedAnalyses preserved = changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  preserved.abandon<ScalarEvolutionAnalysis>();
  analyses->invalidate(*unwrap<Function>(function), preserved);
}
