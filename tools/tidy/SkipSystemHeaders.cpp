/// A clang-tidy plugin that keeps the other checks out of system headers.
///
/// They report nothing there, but would spend most of their time in
/// walking MLIR's templates.

#include "clang-tidy/ClangTidyCheck.h"
#include "clang-tidy/ClangTidyModule.h"

using namespace clang;
using namespace clang::ast_matchers;

namespace {

class SkipSystemHeaders : public tidy::ClangTidyCheck {
public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(MatchFinder *finder) override {
    finder->addMatcher(translationUnitDecl(), this);
  }

  void check(const MatchFinder::MatchResult &result) override {
    std::vector<Decl *> ours;
    for (Decl *decl : result.Context->getTranslationUnitDecl()->noload_decls())
      if (!result.SourceManager->isInSystemHeader(decl->getLocation()))
        ours.push_back(decl);
    result.Context->setTraversalScope(ours);
  }
};

class Module : public tidy::ClangTidyModule {
  void addCheckFactories(tidy::ClangTidyCheckFactories &factories) override {
    factories.registerCheck<SkipSystemHeaders>("tilec-skip-system-headers");
  }
};

const tidy::ClangTidyModuleRegistry::Add<Module> registration("tilec", "");

} // namespace
