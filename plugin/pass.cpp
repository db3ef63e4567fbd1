// Registers the pass and its command-line flags with the host. The pass is implemented in Rust: see src/entry.rs.

#include "annotations.h"

#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

#include <array>
#include <deque>
#include <string>
#include <utility>

using namespace llvm;

// Returns whether the module changed.
extern "C" bool polyloom_run(LLVMModuleRef module, FunctionAnalysisManager *analyses, const char *flags,
                             const char *parameters, bool print);

namespace {

constexpr StringLiteral passName = "polyloom";
constexpr StringLiteral printerName = "print<polyloom-scops>";

struct Flag {
  Flag(StringRef name, StringRef help)
      : name(name), spelling((passName + "-" + name).str()), help(help),
        value(StringRef(spelling), cl::desc(this->help), cl::ValueOptional) {}

  std::string name;
  std::string spelling;
  std::string help;
  cl::opt<std::string> value;
};

// LLVM's command-line parser keeps pointers to the flags until the process exits, so they are never freed.
std::deque<Flag> &getFlags() {
  static auto *const flags = new std::deque<Flag>;
  return *flags;
}

// Returns the flags on the command line, in the syntax of the pass parameters.
std::string serializeFlags() {
  std::string text;
  for (const Flag &flag : getFlags()) {
    if (flag.value.getNumOccurrences() > 0) {
      text += flag.name + (flag.value.empty() ? "" : "=") + flag.value + ";";
    }
  }
  return text;
}

class PolyloomPass : public PassInfoMixin<PolyloomPass> {
public:
  explicit PolyloomPass(StringRef parameters = "", bool print = false) : parameters(parameters), print(print) {}

  static StringRef name() { return passName; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &manager) const {
    auto &analyses = manager.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    const bool changed = polyloom_run(wrap(&module), &analyses, serializeFlags().c_str(), parameters.c_str(), print);
    return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }

private:
  std::string parameters;
  bool print;
};

bool parsePass(StringRef text, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement> /*inner*/) {
  if (text == printerName) {
    passes.addPass(PolyloomPass("", true));
    return true;
  }
  if (!PassBuilder::checkParametrizedPassName(text, passName)) {
    return false;
  }
  text.consume_front(passName);
  text.consume_front("<");
  text.consume_back(">");
  passes.addPass(MarkSkippedLoopsPass());
  passes.addPass(PolyloomPass(text));
  return true;
}

void addPassIfOptimizingForSpeed(ModulePassManager &passes, OptimizationLevel level) {
  if (level == OptimizationLevel::O1 || level == OptimizationLevel::O2 || level == OptimizationLevel::O3) {
    passes.addPass(PolyloomPass());
  }
}

// Generated functions are already vectorized and unrolled, so these passes would only cost compile time on them.
bool shouldRunPass(StringRef pass, Any unit) {
  constexpr std::array<StringLiteral, 4> skippedPasses = {"LoopLoadEliminationPass", "LoopUnrollPass",
                                                          "LoopVectorizePass", "SLPVectorizerPass"};
  const auto *const *function = any_cast<const Function *>(&unit);
  return function == nullptr || !is_contained(skippedPasses, pass) || !(*function)->hasFnAttribute(passName);
}

} // namespace

extern "C" void polyloom_add_flag(const char *name, const char *help) { getFlags().emplace_back(name, help); }

extern "C" void polyloom_register(PassBuilder &builder) {
  builder.registerPipelineParsingCallback(parsePass);
  if (PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks()) {
    callbacks->registerShouldRunOptionalPassCallback(shouldRunPass);
  }
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager &passes, OptimizationLevel /*level*/) { passes.addPass(MarkSkippedLoopsPass()); });
  builder.registerOptimizerEarlyEPCallback(
      [](ModulePassManager &passes, OptimizationLevel level, ThinOrFullLTOPhase /*phase*/) {
        addPassIfOptimizingForSpeed(passes, level);
      });
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(addPassIfOptimizingForSpeed);
}
