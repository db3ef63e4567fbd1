#pragma once

#include "llvm/IR/PassManager.h"

// Copies the `polyloom_skip` annotation of a function to the metadata of its loops, which survives inlining.
struct MarkSkippedLoopsPass : llvm::PassInfoMixin<MarkSkippedLoopsPass> {
  static llvm::PreservedAnalyses run(llvm::Module &module, llvm::ModuleAnalysisManager &manager);
};
