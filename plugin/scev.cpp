// A private instance of LLVM's ScalarEvolution. src/llvm/scev.rs copies its expressions; src/lift/scev interprets them.

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/SimplifyQuery.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Dominators.h"

#include <cstdint>

using namespace llvm;

// Shares no cache with the pass pipeline. It only reads the pipeline's dominator tree and loop info.
struct PrivateScev {
  PrivateScev(Function &function, FunctionAnalysisManager &analyses)
      : dominators(analyses.getResult<DominatorTreeAnalysis>(function)),
        loops(analyses.getResult<LoopAnalysis>(function)), assumptions(function),
        evolution(function, analyses.getResult<TargetLibraryAnalysis>(function), assumptions, dominators, loops) {}

  DominatorTree &dominators;
  LoopInfo &loops;
  AssumptionCache assumptions;
  ScalarEvolution evolution;
};

// Mirrors `RawKind` in src/llvm/scev.rs. LLVM's own numbering differs between versions.
enum class ScevKind : uint8_t {
  Unsupported,
  Constant,
  Unknown,
  Truncate,
  ZeroExtend,
  SignExtend,
  PtrToInt,
  Add,
  Mul,
  UDiv,
  AddRec,
  SMax,
  SMin,
  UMax,
  UMin,
};

// Mirrors `RawNode` in src/llvm/scev.rs.
struct ScevNode {
  ScevKind kind;
  bool noSignedWrap;
  uint32_t bits;
  uint32_t treeSize;
  uint32_t operandCount;
  int64_t constant;
  LLVMBasicBlockRef header;
};

namespace {

ScevKind getKind(const SCEV *expression) {
  switch (expression->getSCEVType()) {
  case scConstant:
    return ScevKind::Constant;
  case scUnknown:
    return ScevKind::Unknown;
  case scTruncate:
    return ScevKind::Truncate;
  case scZeroExtend:
    return ScevKind::ZeroExtend;
  case scSignExtend:
    return ScevKind::SignExtend;
#if LLVM_VERSION_MAJOR >= 23
  case scPtrToAddr:
#endif
  case scPtrToInt:
    return ScevKind::PtrToInt;
  case scAddExpr:
    return ScevKind::Add;
  case scMulExpr:
    return ScevKind::Mul;
  case scUDivExpr:
    return ScevKind::UDiv;
  case scAddRecExpr:
    return ScevKind::AddRec;
  case scSMaxExpr:
    return ScevKind::SMax;
  case scSMinExpr:
    return ScevKind::SMin;
  case scUMaxExpr:
    return ScevKind::UMax;
  case scUMinExpr:
    return ScevKind::UMin;
  default:
    return ScevKind::Unsupported;
  }
}

} // namespace

extern "C" PrivateScev *polyloom_scev_create(FunctionAnalysisManager *analyses, LLVMValueRef function) {
  return new PrivateScev(*unwrap<Function>(function), *analyses);
}

extern "C" void polyloom_scev_destroy(PrivateScev *scev) { delete scev; }

// `value` must be an integer or a pointer.
extern "C" const SCEV *polyloom_scev_get_expression(PrivateScev *scev, LLVMValueRef value) {
  return scev->evolution.getSCEV(unwrap(value));
}

// Returns the exit count of `exiting`: how often its innermost loop takes the backedge before it exits from that block.
extern "C" const SCEV *polyloom_scev_get_exit_count(PrivateScev *scev, LLVMBasicBlockRef exiting) {
  return scev->evolution.getExitCount(scev->loops.getLoopFor(unwrap(exiting)), unwrap(exiting));
}

// Returns a constant upper bound on the backedge-taken count of the loop at `header`, or UINT64_MAX.
extern "C" uint64_t polyloom_scev_get_max_count(PrivateScev *scev, LLVMBasicBlockRef header) {
  const SCEV *count = scev->evolution.getConstantMaxBackedgeTakenCount(scev->loops.getLoopFor(unwrap(header)));
  const auto *constant = dyn_cast<SCEVConstant>(count);
  return constant == nullptr ? UINT64_MAX : constant->getAPInt().getLimitedValue();
}

// `node` must be zeroed. It stays so for an unsupported kind and for a type of more than 64 bits.
extern "C" void polyloom_scev_copy_node(PrivateScev *scev, const SCEV *expression, ScevNode *node) {
  const ScevKind kind = getKind(expression);
  if (kind == ScevKind::Unsupported || scev->evolution.getTypeSizeInBits(expression->getType()) > 64) {
    return;
  }
  node->kind = kind;
  node->bits = scev->evolution.getTypeSizeInBits(expression->getType());
  node->treeSize = expression->getExpressionSize();
  node->operandCount = expression->operands().size();
  if (const auto *constant = dyn_cast<SCEVConstant>(expression)) {
    node->constant = constant->getAPInt().getSExtValue();
  } else if (const auto *operation = dyn_cast<SCEVNAryExpr>(expression)) {
    node->noSignedWrap = operation->hasNoSignedWrap();
  }
  if (const auto *recurrence = dyn_cast<SCEVAddRecExpr>(expression)) {
    node->header = wrap(recurrence->getLoop()->getHeader());
  }
}

extern "C" const SCEV *polyloom_scev_get_operand(const SCEV *expression, uint32_t index) {
  return expression->operands()[index];
}

// Stores the signed minimum and maximum of `value`, an integer of at most 64 bits, at the end of `block`. Unless
// `header` is null, it also applies the conditions that guard the loop at `header`. Returns false if `value` may be
// poison, which satisfies no range once it is frozen.
extern "C" bool polyloom_scev_get_range(PrivateScev *scev, LLVMValueRef value, LLVMBasicBlockRef block,
                                        LLVMBasicBlockRef header, int64_t *bounds) {
  const Instruction *context = unwrap(block)->getTerminator();
  if (!isGuaranteedNotToBePoison(unwrap(value), &scev->assumptions, context, &scev->dominators)) {
    return false;
  }
  const SCEV *expression = scev->evolution.getSCEV(unwrap(value));
  const SimplifyQuery query(context->getDataLayout(), &scev->dominators, &scev->assumptions, context);
  const Value *queried = unwrap(value);
  ConstantRange range = computeConstantRangeIncludingKnownBits(queried, true, query)
                            .intersectWith(scev->evolution.getSignedRange(expression), ConstantRange::Signed);
  if (header != nullptr) {
    const SCEV *guarded = scev->evolution.applyLoopGuards(expression, scev->loops.getLoopFor(unwrap(header)));
    range = range.intersectWith(scev->evolution.getSignedRange(guarded), ConstantRange::Signed);
  }
  bounds[0] = range.getSignedMin().getSExtValue();
  bounds[1] = range.getSignedMax().getSExtValue();
  return !range.isEmptySet();
}

// Returns true if the branches and assumptions that dominate `block` prove `value <= bound` (for an upper bound) or
// `value >= bound`.
extern "C" bool polyloom_scev_is_bounded(PrivateScev *scev, LLVMValueRef value, LLVMBasicBlockRef block, int64_t bound,
                                         bool isUpper) {
  const SCEV *limit = scev->evolution.getConstant(unwrap(value)->getType(), bound, true);
  return scev->evolution.isBasicBlockEntryGuardedByCond(
      unwrap(block), isUpper ? ICmpInst::ICMP_SLE : ICmpInst::ICMP_SGE, scev->evolution.getSCEV(unwrap(value)), limit);
}
