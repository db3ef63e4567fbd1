// Queries that LLVM's C API lacks: loops, dominators, aliasing and the effects of calls.

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"

#include <algorithm>
#include <cstdint>

using namespace llvm;

namespace {

template <typename Analysis>
typename Analysis::Result &getAnalysis(FunctionAnalysisManager *analyses, Function *function) {
  return analyses->getResult<Analysis>(*function);
}

Loop *getLoop(FunctionAnalysisManager *analyses, LLVMBasicBlockRef block) {
  return getAnalysis<LoopAnalysis>(analyses, unwrap(block)->getParent()).getLoopFor(unwrap(block));
}

LLVMBasicBlockRef wrapHeader(const Loop *loop) { return loop == nullptr ? nullptr : wrap(loop->getHeader()); }

// The kinds of metadata that an alias query may use. Mirrors `AliasMetadata` in src/llvm/function/queries.rs.
struct AliasMetadata {
  bool scopes;
  bool types;
};

// Returns all the memory that `operand` of a load, a store or a memory intrinsic may point to, in any iteration.
MemoryLocation getUnboundedLocation(LLVMValueRef access, unsigned operand, AliasMetadata metadata) {
  const Instruction *instruction = unwrap<Instruction>(access);
  AAMDNodes tags = instruction->getAAMetadata();
  if (!metadata.scopes) {
    tags.Scope = nullptr;
    tags.NoAlias = nullptr;
  }
  if (!metadata.types) {
    tags.TBAA = nullptr;
    tags.TBAAStruct = nullptr;
  }
  return MemoryLocation::getBeforeOrAfter(instruction->getOperand(operand), tags);
}

} // namespace

// Returns null for the entry block.
extern "C" LLVMBasicBlockRef polyloom_get_immediate_dominator(FunctionAnalysisManager *analyses,
                                                              LLVMBasicBlockRef block) {
  const DomTreeNode *node = getAnalysis<DominatorTreeAnalysis>(analyses, unwrap(block)->getParent())[unwrap(block)];
  return node->getIDom() == nullptr ? nullptr : wrap(node->getIDom()->getBlock());
}

// Returns the header of the innermost loop that contains `block`, or null.
extern "C" LLVMBasicBlockRef polyloom_get_loop_header(FunctionAnalysisManager *analyses, LLVMBasicBlockRef block) {
  return wrapHeader(getLoop(analyses, block));
}

extern "C" LLVMBasicBlockRef polyloom_get_parent_loop_header(FunctionAnalysisManager *analyses,
                                                             LLVMBasicBlockRef header) {
  return wrapHeader(getLoop(analyses, header)->getParentLoop());
}

extern "C" LLVMMetadataRef polyloom_get_loop_location(FunctionAnalysisManager *analyses, LLVMBasicBlockRef header) {
  const Loop *loop = getLoop(analyses, header);
  // Without loop metadata, as in Rust, getStartLoc often returns the line of the next inner loop.
  if (loop->getLoopID() == nullptr && loop->isRotatedForm()) {
    if (const DebugLoc &latchLocation = loop->getLoopLatch()->getTerminator()->getDebugLoc();
        latchLocation && latchLocation.getLine() != 0) {
      return wrap(latchLocation.get());
    }
  }
  return wrap(loop->getStartLoc().get());
}

extern "C" bool polyloom_loop_has_property(FunctionAnalysisManager *analyses, LLVMBasicBlockRef header,
                                           const char *property) {
  return findOptionMDForLoop(getLoop(analyses, header), property) != nullptr;
}

extern "C" bool polyloom_may_alias(FunctionAnalysisManager *analyses, LLVMValueRef first, unsigned firstOperand,
                                   LLVMValueRef second, unsigned secondOperand, bool scopes, bool types) {
  BatchAAResults aliases(getAnalysis<AAManager>(analyses, unwrap<Instruction>(first)->getFunction()));
  aliases.enableCrossIterationMode();
  return !aliases.isNoAlias(getUnboundedLocation(first, firstOperand, {scopes, types}),
                            getUnboundedLocation(second, secondOperand, {scopes, types}));
}

extern "C" bool polyloom_may_write(LLVMValueRef instruction) {
  return unwrap<Instruction>(instruction)->mayWriteToMemory();
}

extern "C" bool polyloom_may_clobber(FunctionAnalysisManager *analyses, LLVMValueRef writer, LLVMValueRef load) {
  Instruction *instruction = unwrap<Instruction>(writer);
  AAResults &aliases = getAnalysis<AAManager>(analyses, instruction->getFunction());
  // Metadata is ignored: after the load, a store may change the memory's type, and a noalias scope may restart.
  return isModSet(aliases.getModRefInfo(instruction, MemoryLocation::get(unwrap<LoadInst>(load)).getWithoutAATags()));
}

extern "C" bool polyloom_is_dereferenceable(LLVMValueRef instruction) {
  const LoadInst *load = unwrap<LoadInst>(instruction);
  return isDereferenceablePointer(load->getPointerOperand(), load->getType(), load->getDataLayout());
}

// Mirrors `CallEffects` in src/llvm/function/decode.rs.
struct CallEffects {
  bool alwaysReturns;
  bool accessesMemory;
  bool isLibraryFunction;
  bool isDuplicable;
};

extern "C" void polyloom_get_call_effects(FunctionAnalysisManager *analyses, LLVMValueRef instruction,
                                          CallEffects *effects) {
  CallBase *call = unwrap<CallBase>(instruction);
  const TargetLibraryInfo &library = getAnalysis<TargetLibraryAnalysis>(analyses, call->getFunction());
  const MemoryEffects memory = call->getMemoryEffects();
  LibFunc libraryFunction{};
  effects->alwaysReturns = call->willReturn() && call->doesNotThrow();
  effects->accessesMemory = !memory.doesNotAccessMemory();
  effects->isLibraryFunction = library.getLibFunc(*call, libraryFunction) && library.has(libraryFunction);
  effects->isDuplicable = call->getCalledFunction() != nullptr && !call->hasOperandBundles() && !call->isConvergent() &&
                          !call->isStrictFP() && !call->cannotDuplicate() && !call->getFunctionType()->isVarArg() &&
                          call->getCallingConv() == call->getCalledFunction()->getCallingConv();
}

// Stores the constant byte offset of the getelementptr `address`, and calls `visit` with each variable index and its
// scale. Returns false if `address` cannot be decomposed.
extern "C" bool polyloom_visit_address_terms(LLVMValueRef function, LLVMValueRef address, int64_t *offset,
                                             void (*visit)(void *, LLVMValueRef, int64_t), void *state) {
  const DataLayout &layout = unwrap<Function>(function)->getDataLayout();
  const GEPOperator *element = unwrap<GEPOperator>(address);
  SmallMapVector<Value *, APInt, 4> indices;
  const unsigned bits = layout.getPointerTypeSizeInBits(element->getType());
  APInt constant(bits, 0);
  if (bits > 64 || layout.getIndexTypeSizeInBits(element->getType()) != bits ||
      !element->collectOffset(layout, bits, indices, constant)) {
    return false;
  }
  *offset = constant.getSExtValue();
  for (const auto &[index, scale] : indices) {
    visit(state, wrap(index), scale.getSExtValue());
  }
  return true;
}

// Stores the bits of `constant`, an integer or floating-point constant of at most 128 bits, low half first.
extern "C" void polyloom_get_constant_bits(LLVMValueRef constant, uint64_t *halves) {
  const auto *integer = dyn_cast<ConstantInt>(unwrap(constant));
  const APInt bits =
      (integer != nullptr ? integer->getValue() : unwrap<ConstantFP>(constant)->getValueAPF().bitcastToAPInt())
          .zext(128);
  halves[0] = bits.extractBitsAsZExtValue(64, 0);
  halves[1] = bits.extractBitsAsZExtValue(64, 64);
}

// Returns the name of the source variable that debug info associates with `value`, or null.
extern "C" const char *polyloom_get_variable_name(LLVMValueRef value, size_t *length) {
  SmallVector<DbgVariableRecord *> records;
  findDbgUsers(unwrap(value), records);
  // A Rust induction variable is both a whole variable and a fragment of its loop's iterator.
  std::stable_partition(records.begin(), records.end(),
                        [](const DbgVariableRecord *record) { return !record->getExpression()->isFragment(); });
  for (const DbgVariableRecord *record : records) {
    if (!record->getExpression()->isComplex() && record->getDebugLoc().getInlinedAt() == nullptr) {
      *length = record->getVariable()->getName().size();
      return record->getVariable()->getName().data();
    }
  }
  return nullptr;
}
