// The inlining stack of a loop, and the `polyloom_skip` annotation. See src/lift/region/pragmas.rs.

#include "annotations.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

#include <cstdlib>
#include <string>

using namespace llvm;

namespace {

SmallVector<Function *> listSkippedFunctions(Module &module) {
  SmallVector<Function *> skipped;
  for (Function &function : module) {
    if (function.getSection() == ".text.polyloom_skip") {
      skipped.push_back(&function);
    }
  }
  const GlobalVariable *annotations = module.getNamedGlobal("llvm.global.annotations");
  if (annotations == nullptr || !annotations->hasInitializer()) {
    return skipped;
  }
  for (const Use &entry : annotations->getInitializer()->operands()) {
    const auto *fields = dyn_cast<ConstantStruct>(entry.get());
    StringRef text;
    if (fields != nullptr && fields->getNumOperands() >= 2 && getConstantStringInfo(fields->getOperand(1), text) &&
        text == "polyloom_skip" && isa<Function>(fields->getOperand(0))) {
      skipped.push_back(cast<Function>(fields->getOperand(0)));
    }
  }
  return skipped;
}

// Returns the demangled `symbol` with its scopes but without its parameters, or an empty string if it is not mangled.
std::string getQualifiedName(StringRef symbol) {
  char *text = symbol.starts_with("_Z") ? itaniumDemangle(symbol, false) : rustDemangle(symbol);
  const std::string name = text == nullptr ? "" : text;
  std::free(text);
  return name;
}

} // namespace

PreservedAnalyses MarkSkippedLoopsPass::run(Module &module, ModuleAnalysisManager &manager) {
  auto &analyses = manager.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
  for (Function *function : listSkippedFunctions(module)) {
    if (!function->isDeclaration()) {
      for (Loop *loop : analyses.getResult<LoopAnalysis>(*function).getLoopsInPreorder()) {
        addStringMetadataToLoop(loop, "polyloom.skip", 1);
      }
    }
  }
  return PreservedAnalyses::all();
}

using FrameVisitor = void (*)(void *state, const char *name, const char *symbol, const char *qualified,
                              const char *directory, const char *file, unsigned line);

// Calls `visit` for each frame in the inlining stack of `location`, innermost first. If `location` is null, visits only
// `owner`.
extern "C" void polyloom_visit_frames(LLVMValueRef owner, const DILocation *location, FrameVisitor visit, void *state) {
  const Function *function = unwrap<Function>(owner);
  const auto visitFrame = [&](StringRef name, StringRef symbol, StringRef directory, StringRef file, unsigned line) {
    visit(state, name.str().c_str(), symbol.str().c_str(), getQualifiedName(symbol).c_str(), directory.str().c_str(),
          file.str().c_str(), line);
  };
  if (location == nullptr) {
    visitFrame("", function->getName(), "", function->getParent()->getSourceFileName(), 0);
  }
  for (; location != nullptr; location = location->getInlinedAt()) {
    const DISubprogram *source = location->getScope()->getSubprogram();
    const StringRef symbol = location->getInlinedAt() == nullptr ? function->getName() : source->getLinkageName();
    visitFrame(source->getName(), symbol, location->getDirectory(), location->getFilename(), location->getLine());
  }
}
