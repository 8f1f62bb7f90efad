#include "compiler/interpreter/Interpreter.h"
#include "dialects/tile/TileOps.h"

#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

#include <numeric>

using namespace mlir;

namespace tilec::interpreter {
namespace {

/// Runs statements that see `%x`, a 3x4 tensor that starts as 0 to 11, and the
/// constants `%c0` to `%c9`. `show %v : T` prints a value.
class Interpreter : public testing::Test {
protected:
  Interpreter() {
    context.loadDialect<tile::TileDialect>();
    std::iota(x.begin(), x.end(), 0.0f);
  }

  /// Returns what is printed, errors included, with lines ended by ';'.
  std::string run(StringRef body) {
    std::string source = "!x = !tile.memory<2, f32>\n"
                         "func.func @kernel(%x: !x) {";
    for (int i = 0; i < 10; ++i)
      source += llvm::formatv(" %c{0} = arith.constant {0} : i64", i);
    for (StringRef line : llvm::split(body, '\n')) {
      line = line.trim();
      source += line.consume_front("show ")
                    ? R"(tile.print ["", ""] )" + line.str() +
                          " {is_unsigned = array<i1: false>}\n"
                    : line.str() + "\n";
    }
    std::string printed;
    llvm::raw_string_ostream output(printed);
    ScopedDiagnosticHandler handler(&context, [&](Diagnostic &error) {
      output << "line "
             << cast<FileLineColLoc>(error.getLocation()).getLine() - 2 << ": "
             << error << '\n';
    });
    auto module = parseSourceString<ModuleOp>(source + "return }", &context);
    if (module && failed(interpret(*module->getOps<func::FuncOp>().begin(),
                                   {Tensor{x.data(), {4, 1}}},
                                   {.processors = 7, .output = &output})))
      output << "failed\n";
    llvm::replace(printed, '\n', ';');
    return printed;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::array<float, 12> x;
};

TEST_F(Interpreter, LoadsZerosOutsideAndPoisonPastALength) {
  EXPECT_EQ(run(R"(
    %a = tile.load %x[%c2 along 0 in %c3, %c1 along 1 step 2 in %c4] lengths [1: %c3] : !x -> tensor<2x4xf32>
    show %a : tensor<2x4xf32>
    %b = tile.load %x[%c0 along 1 in %c3, %c1 in %c4] lengths [1: %c2] {zero_padded} : !x -> tensor<2x3xf32>
    show %b : tensor<2x3xf32>)"),
            "[[9, 11, 0, nan], [0, 0, 0, nan]];[[1, 5, 0], [1, 5, 0]];");
}

TEST_F(Interpreter, StoresOnlyLivePositions) {
  EXPECT_EQ(run(R"(
    %i = tile.iota : tensor<6xi64>
    %one = arith.constant dense<1> : tensor<6xi64>
    %mask = arith.cmpi ne, %i, %one : tensor<6xi64>
    %v = arith.constant dense<-1.0> : tensor<6xf32>
    tile.store %v, %x[%c0 in %c3, %i : tensor<6xi64> in %c4] mask %mask : tensor<6xi1> : tensor<6xf32> -> !x
    tile.store %v, %x[%c2 in %c3, %c0 along 0 in %c4] lengths [0: %c1] : tensor<6xf32> -> !x)"),
            "");
  EXPECT_EQ(x,
            (std::array<float, 12>{-1, 1, -1, -1, 4, 5, 6, 7, -1, 9, 10, 11}));
}

TEST_F(Interpreter, AppliesRepeatedAtomicsInTurn) {
  EXPECT_EQ(run(R"(
    %v = arith.constant dense<2.0> : tensor<4xf32>
    %old = tile.atomic add relaxed %v, %x[%c1 in %c3, %c1 in %c4] lengths [0: %c3] : tensor<4xf32> -> !x
    show %old : tensor<4xf32>)"),
            "[5, 7, 9, 0];");
  EXPECT_EQ(x[5], 11);
}

TEST_F(Interpreter, RunsItemsInRowMajorOrder) {
  EXPECT_EQ(run(R"(
    tile.grid (%i in %c2, %j in %c2) {
      tile.grid (%k in %j) {
        show %i : i64
      }
    }
    %p = tile.processors
    show %p : i64)"),
            "0;1;7;");
}

TEST_F(Interpreter, SwapsCarriedValues) {
  EXPECT_EQ(run(R"(
    %r:2 = scf.for %i = %c0 to %c5 step %c2 iter_args(%a = %c1, %b = %c2) -> (i64, i64) : i64 {
      scf.yield %b, %a : i64, i64
    }
    show %r#0 : i64
    show %r#1 : i64)"),
            "2;1;");
}

TEST_F(Interpreter, KeepsTheOrderOfACombiner) {
  EXPECT_EQ(run(R"(
    %a = tile.load %x[%c0 along 0 in %c3, %c0 along 1 in %c4] : !x -> tensor<3x4xf32>
    %ten = arith.constant 10.0 : f32
    %s = tile.scan %a along 1 length %c3 {reverse} : tensor<3x4xf32> -> tensor<3x4xf32> {
    ^bb0(%p: f32, %q: f32):
      %v = math.fma %p, %ten, %q : f32
      tile.yield %v : f32
    }
    show %s : tensor<3x4xf32>
    %r = tile.reduce %a along 0 from %ten : (tensor<3x4xf32>), (f32) -> tensor<4xf32> {
    ^bb0(%p: f32, %q: f32):
      tile.yield %q : f32
    }
    show %r : tensor<4xf32>)"),
            "[[210, 21, 2, nan], [654, 65, 6, nan], [1098, 109, 10, nan]];"
            "[8, 9, 10, 11];");
}

TEST_F(Interpreter, SortsStablyWithNanGreatest) {
  x = {0.0f, -NAN, -0.0f, -3};
  EXPECT_EQ(run(R"(
    %a = tile.load %x[%c0 in %c3, %c0 along 0 in %c4] : !x -> tensor<4xf32>
    %s = tile.sort %a along 0 {descending} : tensor<4xf32> -> tensor<4xf32>
    show %s : tensor<4xf32>)"),
            "[nan, 0, -0, -3];");
}

TEST_F(Interpreter, MultipliesMatrices) {
  EXPECT_EQ(run(R"(
    %a = tile.load %x[%c0 along 0 in %c3, %c0 along 1 in %c4] : !x -> tensor<2x4xf32>
    %b = tile.permute %a [1, 0] : tensor<2x4xf32> -> tensor<4x2xf32>
    %one = arith.constant dense<1.0> : tensor<2x2xf32>
    %c = tile.dot %a, %b, %one : tensor<2x4xf32>, tensor<4x2xf32> -> tensor<2x2xf32>
    show %c : tensor<2x2xf32>)"),
            "[[15, 39], [39, 127]];");
}

TEST_F(Interpreter, GivesEachItemFreshScratch) {
  EXPECT_EQ(run(R"(
    %one = arith.constant 1.0 : f32
    tile.grid (%i in %c2) {
      %s = tile.scratch [%c2] : !tile.memory<1, f32>
      tile.store %one, %s[%i in %c2] : f32 -> !tile.memory<1, f32>
      %v = tile.load %s[%c0 along 0 in %c2] : !tile.memory<1, f32> -> tensor<2xf32>
      show %v : tensor<2xf32>
    })"),
            "[1, nan];[nan, 1];");
}

TEST_F(Interpreter, KeepsScratchThatALoopCarries) {
  EXPECT_EQ(run(R"(
    %first = tile.scratch [%c1] {zeroed} : !tile.memory<1, i64>
    scf.for %i = %c1 to %c4 step %c1 iter_args(%last = %first) -> !tile.memory<1, i64> : i64 {
      %new = tile.scratch [%c1] : !tile.memory<1, i64>
      tile.store %i, %new[%c0 in %c1] : i64 -> !tile.memory<1, i64>
      %v = tile.load %last[%c0 in %c1] : !tile.memory<1, i64> -> i64
      show %v : i64
      scf.yield %new : !tile.memory<1, i64>
    })"),
            "0;1;2;");
}

TEST_F(Interpreter, StopsAtAFailedAssert) {
  EXPECT_EQ(run(R"(
    tile.grid (%i in %c3) {
      %small = arith.cmpi slt, %i, %c1 : i64
      tile.assert %small, "too far"
      show %i : i64
    })"),
            "0;line 3: too far;failed;");
}

TEST_F(Interpreter, RefusesAWaitThatNeverEnds) {
  EXPECT_EQ(run(R"(
    %s = tile.scratch [%c1] {zeroed} : !tile.memory<1, i32>
    %count = arith.constant 2 : i32
    tile.wait %count, %s[%c0 in %c1] : i32 -> !tile.memory<1, i32>)"),
            "line 3: this wait never ends: it needs a count of 2, and the work "
            "items before this one leave the flag at 0;failed;");
}

TEST_F(Interpreter, RefusesImpossibleScratch) {
  EXPECT_EQ(run(R"(
    %n = arith.constant -1 : i64
    %s = tile.scratch [%n] : !tile.memory<1, i32>)"),
            "line 2: a scratch tensor cannot have the extent -1;failed;");
  EXPECT_EQ(
      run(R"(
    %n = arith.constant 0x100000000 : i64
    %s = tile.scratch [%n, %n] : !x)"),
      "line 2: there is not enough memory for this scratch tensor;failed;");
}

TEST_F(Interpreter, RefusesOpsOutsideTheLanguage) {
  EXPECT_EQ(run("\n%n = math.ctpop %c1 : i64"),
            "line 1: the interpreter cannot run 'math.ctpop';failed;");
  EXPECT_EQ(run("\n%n = arith.constant dense<[1, 2]> : tensor<2xi8>"),
            "line 1: a constant tile must be a splat;failed;");
}

} // namespace
} // namespace tilec::interpreter
