#include "compiler/targets/nvidia/ptx/Assemble.h"
#include "compiler/targets/nvidia/ptx/EmitPtx.h"
#include "test/unit/runtime/Helpers.h"

#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace {

using namespace mlir;
using namespace tilec;

const ptx::Isa kHopper{"sm_90a", 80};

/// The PTX of a module.
std::string emit(const std::string &text) {
  DialectRegistry registry;
  ptx::registerTranslations(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
  return module ? ptx::emitPtx(*module, kHopper).value_or("") : "";
}

/// The PTX of a kernel that has the pointer `%p` and the thread's number `%t`.
std::string emitKernel(const std::string &body,
                       const std::string &globals = "") {
  return emit(globals + R"(
    llvm.func @f(%p: !llvm.ptr<1>) attributes {nvvm.kernel} {
      %t = nvvm.read.ptx.sreg.tid.x : i32
      %zero = llvm.mlir.constant(0 : i32) : i32
      %one = llvm.mlir.constant(1 : i32) : i32)" +
              body + "\nllvm.return }");
}

size_t count(StringRef text, StringRef part) { return text.count(part); }

TEST(Ptx, KeepsABarrierInOnePlace) {
  std::string ptx = emitKernel(R"(
      %first = llvm.icmp "eq" %t, %zero : i32
      llvm.cond_br %first, ^before, ^meet
    ^before:
      llvm.store volatile %zero, %p : i32, !llvm.ptr<1>
      llvm.br ^meet
    ^meet:
      llvm.inline_asm has_side_effects "bar.sync 1;", "" : () -> ()
      llvm.cond_br %first, ^after, ^end
    ^after:
      llvm.store volatile %one, %p : i32, !llvm.ptr<1>
      llvm.br ^end
    ^end:)");
  EXPECT_EQ(count(ptx, "bar.sync 1;"), 1U) << ptx;
}

TEST(Ptx, LeavesLoopsRolled) {
  std::string ptx = emitKernel(R"(
      %four = llvm.mlir.constant(4 : i32) : i32
      llvm.br ^loop(%zero : i32)
    ^loop(%i: i32):
      llvm.store volatile %i, %p : i32, !llvm.ptr<1>
      %next = llvm.add %i, %one : i32
      %more = llvm.icmp "slt" %next, %four : i32
      llvm.cond_br %more, ^loop(%next : i32), ^end
    ^end:)");
  EXPECT_EQ(count(ptx, "st.volatile"), 1U) << ptx;
  EXPECT_EQ(count(ptx, ".pragma \"nounroll\";"), 1U) << ptx;
}

TEST(Ptx, SharedPointersAreShort) {
  std::string ptx = emitKernel(R"(
      %base = llvm.mlir.addressof @shared : !llvm.ptr<3>
      %at = llvm.getelementptr %base[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
      llvm.store %t, %at : i32, !llvm.ptr<3>)",
                               "llvm.mlir.global external @shared() "
                               "{addr_space = 3 : i32} : !llvm.array<0 x i8>");
  EXPECT_EQ(count(ptx, "st.shared"), 1U) << ptx;
  EXPECT_EQ(count(ptx, "%rd"), 0U) << ptx;
}

TEST(Ptx, InlinesLibdevice) {
  std::string ptx = emitKernel(R"(
      %x = llvm.load %p : !llvm.ptr<1> -> f64
      %y = llvm.call @__nv_sin(%x) : (f64) -> f64
      llvm.store %y, %p : f64, !llvm.ptr<1>)",
                               "llvm.func @__nv_sin(f64) -> f64");
  EXPECT_GT(count(ptx, "fma.rn.f64"), 5U) << ptx;
  EXPECT_EQ(count(ptx, "call"), 0U) << ptx;
  EXPECT_EQ(ptx::assemble(ptx, kHopper.chip).functions.size(), 1U);
}

TEST(Ptx, FileNamesStayText) {
  std::string ptx = emit(R"(
    #file = #llvm.di_file<"a \"b\"\0A.entry \\ \C3\A9.tile" in "">
    #unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file,
                                  isOptimized = true, emissionKind = DebugDirectivesOnly>
    #scope = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "f",
                                 file = #file, subprogramFlags = Definition,
                                 type = #llvm.di_subroutine_type<>>
    llvm.func @f() attributes {nvvm.kernel} {
      llvm.return loc("a":7:3)
    } loc(fused<#scope>["a":1:1]))");
  EXPECT_EQ(count(ptx, R"("a ?b??.entry ? \303\251.tile")"), 1U) << ptx;
  EXPECT_EQ(count(ptx, ".loc\t1 7 3"), 1U) << ptx;
  EXPECT_EQ(count(ptx, ".target sm_90a\n"), 1U) << ptx;
  EXPECT_TRUE(ptx::assemble(ptx, kHopper.chip).bytes.starts_with("\177ELF"));
}

TEST(Ptxas, ReportsSpillsAndSlowdowns) {
  std::string loads, stores;
  for (int i = 0; i < 64; ++i) {
    loads += llvm::formatv("ld.volatile.global.b32 r{0}, [p];\n", i);
    stores += llvm::formatv("st.volatile.global.b32 [p], r{0};\n", i);
  }
  Binary binary = ptx::assemble(R"(
    .version 8.7
    .target sm_90a
    .address_size 64
    .entry unsure() { setmaxnreg.dec.sync.aligned.u32 24; ret; }
    .entry crowded(.param .u64 x) .maxnreg 32 {
      .reg .b32 r<64>;
      .reg .b64 p;
      ld.param.u64 p, [x];
    )" + loads + stores + "ret; }",
                                kHopper.chip);
  ASSERT_EQ(binary.functions.size(), 2U);
  llvm::sort(binary.functions,
             [](auto &a, auto &b) { return a.name < b.name; });
  const auto &crowded = binary.functions[0], &unsure = binary.functions[1];
  EXPECT_EQ(crowded.registers, 32);
  EXPECT_GE(std::min({crowded.stack, crowded.spillStores, crowded.spillLoads}),
            128);
  EXPECT_EQ(unsure.spillStores, 0);
  ASSERT_EQ(binary.slowdowns.size(), 1U);
  EXPECT_TRUE(binary.slowdowns[0].message.starts_with("(C7508)"));
  EXPECT_FALSE(binary.slowdowns[0].isSteep);
}

TEST(Ptxas, ItsErrorsArePassedOn) {
  std::string error =
      test::catchError([] { ptx::assemble("\nnonsense", kHopper.chip); });
  EXPECT_TRUE(error.starts_with(
      "error: ptxas refused the PTX:\nptxas kernel.ptx, line 2"))
      << error;
}

} // namespace
