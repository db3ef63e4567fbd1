// Services of the host that LLVM's C API lacks: diagnostics, time traces and processor features.

#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TimeProfiler.h"

#include <memory>
#include <string>

using namespace llvm;

// Null in a host without this target.
extern "C" [[gnu::weak, gnu::visibility("default")]] void LLVMInitializeX86AsmParser();

namespace {

// Returns the DIFile for `name` that `function` already uses, because that includes the directory, or else a new one.
DIFile *findFile(Function &function, StringRef name) {
  DIFile *functionFile = function.getSubprogram()->getFile();
  if (name.empty() || functionFile == nullptr || functionFile->getFilename() == name) {
    return functionFile;
  }
  for (const Instruction &instruction : instructions(function)) {
    for (const DILocation *frame = instruction.getDebugLoc(); frame != nullptr; frame = frame->getInlinedAt()) {
      if (frame->getFilename() == name) {
        return frame->getFile();
      }
    }
  }
  return DIFile::get(function.getContext(), name, functionFile->getDirectory());
}

bool isFromRustc(const Module &module) {
  const NamedMDNode *producers = module.getNamedMetadata("llvm.ident");
  return producers != nullptr && any_of(producers->operands(), [](const MDNode *producer) {
           return cast<MDString>(producer->getOperand(0))->getString().starts_with("rustc ");
         });
}

} // namespace

// Returns a location in `fileName`, a file of `source`, with the scope of `owner`. Returns null without debug info.
extern "C" LLVMMetadataRef polyloom_create_location(LLVMValueRef source, LLVMValueRef owner, const char *fileName,
                                                    unsigned line, unsigned column) {
  DILocalScope *scope = unwrap<Function>(owner)->getSubprogram();
  if (scope == nullptr) {
    return nullptr;
  }
  DIFile *file = findFile(*unwrap<Function>(source), fileName);
  if (file != scope->getFile()) {
    scope = DILexicalBlockFile::get(scope->getContext(), scope, file, 0);
  }
  return wrap(DILocation::get(scope->getContext(), line, column, scope));
}

extern "C" void polyloom_emit_remark(LLVMValueRef subject, LLVMMetadataRef location, bool passed, const char *name,
                                     const char *message) {
  const Function *function = unwrap<Function>(subject);
  const DiagnosticLocation remarkLocation = location == nullptr
                                                ? DiagnosticLocation(function->getSubprogram())
                                                : DiagnosticLocation(DebugLoc(unwrap<DILocation>(location)));
  OptimizationRemarkEmitter emitter(function);
  if (passed) {
    emitter.emit(OptimizationRemark("polyloom", name, remarkLocation, &function->getEntryBlock()) << message);
  } else {
    emitter.emit(OptimizationRemarkMissed("polyloom", name, remarkLocation, &function->getEntryBlock()) << message);
  }
}

extern "C" void polyloom_emit_diagnostic(LLVMModuleRef module, bool error, const char *message) {
  LLVMContext &context = unwrap(module)->getContext();
  const DiagnosticSeverity severity = error ? DS_Error : DS_Warning;
  // rustc discards generic diagnostics, but reports those of inline assembly with their severity.
  if (isFromRustc(*unwrap(module))) {
    context.diagnose(DiagnosticInfoInlineAsm(0, message, severity));
  } else {
    context.diagnose(DiagnosticInfoGeneric(message, severity));
  }
}

extern "C" void polyloom_time_begin(const char *name, const char *detail) { timeTraceProfilerBegin(name, detail); }

extern "C" void polyloom_time_end() { timeTraceProfilerEnd(); }

// Calls `visit` with each feature of `processor`, including implied ones, after `featureFlags` are applied.
extern "C" void polyloom_visit_features(LLVMModuleRef module, const char *processor, const char *featureFlags,
                                        void (*visit)(void *, const char *), void *state) {
  const Triple &triple = unwrap(module)->getTargetTriple();
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  const std::unique_ptr<MCSubtargetInfo> info(
      target == nullptr ? nullptr : target->createMCSubtargetInfo(triple, processor, featureFlags));
  if (info == nullptr) {
    return;
  }
  for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures()) {
    if (info->hasFeature(feature.Value)) {
#if LLVM_VERSION_MAJOR >= 23
      visit(state, feature.key());
#else
      visit(state, feature.Key);
#endif
    }
  }
}

// Returns true if the back end supports inline assembly. flang links the x86 parser, but does not register it.
extern "C" bool polyloom_can_assemble(LLVMModuleRef module) {
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(unwrap(module)->getTargetTriple(), error);
  if (target != nullptr && !target->hasMCAsmParser() && LLVMInitializeX86AsmParser != nullptr) {
    LLVMInitializeX86AsmParser();
  }
  return target != nullptr && target->hasMCAsmParser();
}
