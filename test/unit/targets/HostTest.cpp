// Host code prints the same as a launch plan and on the interpreter.

#include "compiler/host/TranslateHost.h"
#include "compiler/interpreter/Interpreter.h"
#include "dialects/tilegpu/TileGPUOps.h"
#include "runtime/kernel/Numbers.h"
#include "runtime/plan/Executable.h"
#include "test/unit/runtime/Helpers.h"
#include "test/unit/runtime/IdleDevice.h"

#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace {

using namespace mlir;
using namespace tilec;
using namespace tilec::test;
using llvm::formatv;

class HostTest : public testing::Test {
protected:
  HostTest() {
    context.loadDialect<tile::TileDialect, tilegpu::TileGPUDialect>();
  }

  /// The kernel takes `%x` and `%y`, which are `i64`s, after any `others`.
  void parse(const std::string &body, StringRef others = "") {
    module = parseSourceString<ModuleOp>(
        ("func.func @f(" + others +
         R"(%x: i64 {tile.name = "x"}, %y: i64 {tile.name = "y"}) {)" + body +
         "\nreturn }")
            .str(),
        &context);
    ASSERT_TRUE(module) << body;
    kernel = cast<func::FuncOp>(module->getBody()->front());
    FailureOr<plan::LaunchPlan> plan =
        host::translateHost(kernel, signature, [](Location, StringRef message) {
          return ("<" + message + ">").str();
        });
    ASSERT_TRUE(succeeded(plan)) << body;
    variant.plan = plan.value_or(plan::LaunchPlan{});
  }

  std::string execute(ArrayRef<std::pair<int64_t, int64_t>> pairs) {
    IdleDevice device;
    Executable executable(device, variant);
    Binder binder(signature);
    testing::internal::CaptureStdout();
    std::string error = catchError([&] {
      for (auto [x, y] : pairs) {
        Call call;
        call.bind(binder, {{{"x", x}, {"y", y}}});
        executable.run(call, nullptr);
      }
    });
    return testing::internal::GetCapturedStdout() +
           (error == "no error" ? "" : error);
  }

  void expectAgreement(const std::string &body, ArrayRef<int64_t> xs,
                       ArrayRef<int64_t> ys) {
    ASSERT_NO_FATAL_FAILURE(parse(body));
    std::vector<std::pair<int64_t, int64_t>> pairs;
    std::string want;
    llvm::raw_string_ostream output(want);
    for (int64_t x : xs) {
      for (int64_t y : ys) {
        pairs.emplace_back(x, y);
        ASSERT_TRUE(succeeded(interpreter::interpret(
            kernel,
            {interpreter::Scalar{static_cast<uint64_t>(x)},
             interpreter::Scalar{static_cast<uint64_t>(y)}},
            {.output = &output})));
      }
    }
    EXPECT_FALSE(want.empty());
    EXPECT_EQ(execute(pairs), want) << body;
  }

  /// Edge values of `type`, as bits.
  std::vector<int64_t> listValues(StringRef type) const {
    std::vector<int64_t> values;
    if (type.starts_with("i")) {
      int64_t lowest = INT64_MIN >> (64 - std::stoi(type.substr(1).str()));
      return {0, 1, -1, 2, -3, 7, 100, lowest, lowest + 1, ~lowest};
    }
    ElementType element =
        *parseElementType(StringRef(type.lower()).rtrim("fn"));
    for (double value : {0.0, -0.0, 1.0, -1.5, 2.5, 0.3, 200.0, -6e4, 3e38,
                         1e-7, HUGE_VAL, -HUGE_VAL, std::nan("")})
      values.push_back(static_cast<int64_t>(fromDouble(element, value)));
    return values;
  }

  /// `op` makes `%r`, of type `result`, from `%a` and `%b`, of type `type`.
  void expectAgreement(const std::string &op, StringRef type, StringRef result,
                       bool (*admits)(int64_t) = nullptr) {
    auto read = [&](StringRef to, StringRef from) -> std::string {
      int width = std::stoi(type.ltrim("bif").str());
      return formatv(width == 64 ? "%{0}0 = arith.bitcast %{1} : i64 to i{2}\n"
                                 : "%{0}0 = arith.trunci %{1} : i64 to i{2}\n",
                     to, from, width)
                 .str() +
             formatv("%{0} = arith.bitcast %{0}0 : i{1} to {2}\n", to, width,
                     type)
                 .str();
    };
    std::vector<int64_t> xs = listValues(type), ys = xs;
    if (admits)
      std::erase_if(ys, std::not_fn(admits));
    if (!StringRef(op).contains("%b"))
      ys.resize(1);
    expectAgreement(read("a", "x") + read("b", "y") + op + print("%r", result),
                    xs, ys);
  }

  static std::string print(StringRef value, StringRef type = "i64") {
    return formatv("\ntile.print [\"=\", \"\"] {0} : {1} {{is_unsigned = "
                   "array<i1: false>}\n",
                   value, type);
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Signature signature{"f",
                      {declare(Parameter::Kind::Scalar, "x"),
                       declare(Parameter::Kind::Scalar, "y"),
                       declare(Parameter::Kind::Tensor, "t")}};
  OwningOpRef<ModuleOp> module;
  func::FuncOp kernel;
  Variant variant;
};

constexpr std::array kIntegers{"i1", "i8", "i16", "i32", "i64"};
constexpr std::array kFloats{"f16",      "bf16",   "f32",        "f64",
                             "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ"};

TEST_F(HostTest, IntegerArithmetic) {
  for (StringRef type : kIntegers) {
    auto binary = [&](const char *op, bool (*admits)(int64_t) = nullptr) {
      expectAgreement(formatv("%r = arith.{0} %a, %b : {1}", op, type), type,
                      type, admits);
    };
    for (const char *op : {"addi", "subi", "muli", "andi", "ori", "xori",
                           "minsi", "minui", "maxsi", "maxui"})
      binary(op);
    for (const char *predicate :
         {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"})
      expectAgreement(
          formatv("%r = arith.cmpi {0}, %a, %b : {1}", predicate, type), type,
          "i1");
    if (type == "i1")
      continue;
    for (const char *op : {"divsi", "divui", "remsi", "remui", "floordivsi",
                           "ceildivsi", "ceildivui"})
      binary(op, [](int64_t y) { return y != 0 && y != -1; });
    for (const char *op : {"shli", "shrsi", "shrui"})
      binary(op, [](int64_t y) { return y >= 0 && y < 8; });
    for (const char *op :
         {"%l, %r = arith.mulsi_extended", "%l, %r = arith.mului_extended",
          "%r, %h = arith.mulsi_extended"})
      expectAgreement(formatv("{0} %a, %b : {1}", op, type), type, type);
    expectAgreement("%r = math.absi %a : " + type.str(), type, type);
  }
}

TEST_F(HostTest, FloatArithmetic) {
  for (StringRef type : ArrayRef(kFloats).take_front(4)) {
    for (const char *op :
         {"arith.addf %a, %b", "arith.subf %a, %b", "arith.mulf %a, %b",
          "arith.divf %a, %b", "arith.remf %a, %b", "arith.minimumf %a, %b",
          "arith.maximumf %a, %b", "arith.negf %a", "math.copysign %b, %a",
          "math.fma %a, %b, %a", "math.powf %a, %b"})
      expectAgreement(formatv("%r = {0} : {1}", op, type), type, type);
    for (const char *op :
         {"absf", "floor", "ceil", "trunc", "roundeven", "sqrt", "rsqrt", "exp",
          "exp2", "log", "log2", "log1p", "sin", "cos", "tanh", "erf"})
      expectAgreement(formatv("%r = math.{0} %a : {1}", op, type), type, type);
    for (const char *predicate :
         {"oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge",
          "ult", "ule", "une", "uno"})
      expectAgreement(
          formatv("%r = arith.cmpf {0}, %a, %b : {1}", predicate, type), type,
          "i1");
    expectAgreement("%r = math.isnan %a : " + type.str(), type, "i1");
  }
}

TEST_F(HostTest, Conversions) {
  for (size_t wide = 0; wide < kIntegers.size(); ++wide) {
    for (size_t narrow = 0; narrow < wide; ++narrow) {
      auto cast = [&](const char *op, const char *from, const char *to) {
        expectAgreement(formatv("%r = arith.{0} %a : {1} to {2}", op, from, to),
                        from, to);
      };
      cast("extsi", kIntegers[narrow], kIntegers[wide]);
      cast("extui", kIntegers[narrow], kIntegers[wide]);
      cast("trunci", kIntegers[wide], kIntegers[narrow]);
    }
  }
  auto convert = [&](const char *from, const char *to, const char *flag = "") {
    expectAgreement(
        formatv("%r = tile.convert %a {0} : {1} -> {2}", flag, from, to), from,
        to);
  };
  for (const char *real : kFloats) {
    for (const char *other : kFloats)
      convert(real, other);
    for (const char *integer : ArrayRef(kIntegers).drop_front()) {
      for (const char *flag : {"", "{is_unsigned}"}) {
        convert(real, integer, flag);
        convert(integer, real, flag);
      }
    }
  }
}

TEST_F(HostTest, LengthsAndProcessors) {
  expectAgreement("%r = tile.length %a to %b capacity 64", "i64", "i64");
  parse("%r = tile.processors" + print("%r"));
  EXPECT_EQ(execute({{0, 0}}), "=132\n");
}

TEST_F(HostTest, ControlFlow) {
  std::vector<int64_t> values{-3, 0, 1, 6, 7, 20};
  expectAgreement(R"(
    %two = arith.constant 2 : i64
    %r:2 = scf.for %i = %x to %y step %two iter_args(%p = %x, %q = %y) -> (i64, i64) : i64 {
      %less = arith.cmpi slt, %p, %i : i64
      %next = scf.if %less -> i64 {
        scf.yield %p : i64
      } else {
        %sum = arith.addi %p, %i : i64
        scf.yield %sum : i64
      }
      scf.if %less {)" +
                      print("%i") + R"(}
      scf.yield %q, %next : i64, i64
    }
    %s:2 = scf.while (%p = %r#0, %q = %r#1) : (i64, i64) -> (i64, i64) {
      %go = arith.cmpi slt, %p, %y : i64
      scf.condition(%go) %q, %p : i64, i64
    } do {
    ^body(%q: i64, %p: i64):
      %more = arith.addi %p, %two : i64
      %odd = arith.trunci %q : i64 to i1
      %pick = arith.select %odd, %p, %more : i64
      scf.yield %more, %pick : i64, i64
    })" + print("%r#0") +
                      print("%r#1") + print("%s#0") + print("%s#1"),
                  values, values);
}

TEST_F(HostTest, ALoopEndsThoughItsCounterWouldWrap) {
  parse("%step = arith.constant 5 : i64\n"
        "scf.for %i = %x to %y step %step : i64 {" +
        print("%i") + "}");
  EXPECT_EQ(execute({{INT64_MAX - 7, INT64_MAX}}),
            "=9223372036854775800\n=9223372036854775805\n");
}

TEST_F(HostTest, ErrorsCarryTheirPlaces) {
  parse(R"(
    %less = arith.cmpi slt, %x, %y : i64
    tile.assert %less, "too big"
    %s = tile.scratch [%x] : !tile.memory<1, f32, unit_dim = 0, alignment = 16>
    %zero = arith.constant 0 : i64
    tilegpu.launch "g" on %zero (%s : !tile.memory<1, f32, unit_dim = 0, alignment = 16>)
        {threads = 32, cluster_size = 1, shared_bytes = 0})");
  variant.plan.steps.pop_back();
  EXPECT_EQ(execute({{1, 2}}), "");
  EXPECT_EQ(execute({{2, 2}}), "<too big>");
  EXPECT_EQ(execute({{-1, 2}}),
            "<cannot make a scratch tensor of f32[-1]: an extent is negative>");
}

TEST_F(HostTest, ScratchLastsJustWhileItIsNeeded) {
  // Each turn makes a tensor, and uses the one from two turns before. The
  // first tensor is used only through a map that is made beforehand.
  std::string type =
      "!tile.memory<1, f32, unit_dim = 0, alignment = 16, mappable = true>";
  parse(formatv(R"(
    %one = arith.constant 1 : i64
    %mapped = tile.scratch [%one] : {0}
    %map = tilegpu.tensor_map %mapped[%one] order [0] box [4] swizzle 0 : {0}
    %first = tile.scratch [%one] : {0}
    scf.for %i = %x to %y step %one iter_args(%a = %first, %b = %first) -> ({0}, {0}) : i64 {{
      %new = tile.scratch [%one] : {0}
      tilegpu.launch "g" on %one (%map, %a, %new : !tilegpu.tensor_map, {0}, {0})
          {{threads = 32, cluster_size = 1, shared_bytes = 0}
      scf.yield %b, %new : {0}, {0}
    })",
                type));
  struct Ledger final : Allocator {
    uint64_t allocate(size_t, Stream) override {
      text += "+" + std::to_string(++count);
      return count * kAlignment;
    }
    void release(uint64_t address, Stream) override {
      text += "-" + std::to_string(address / kAlignment);
    }

    uint64_t count = 0;
    std::string text;
  } ledger;
  IdleDevice device;
  Binder binder(signature);
  Call call;
  call.bind(binder, {{{"x", int64_t{0}}, {"y", int64_t{4}}}});
  Executable(device, variant).run(call, nullptr, &ledger);
  EXPECT_EQ(ledger.text, "+1+2+3+4-2+5-3+6-6-5-4-1");
}

TEST_F(HostTest, LaunchesFollowTheParameterConvention) {
  std::string type =
      "!tile.memory<3, f16, unit_dim = 1, alignment = 16, mappable = true>";
  parse(
      "%map = tilegpu.tensor_map %t[%x, %y, %x] order [1, 2, 0] box [64, 8, 1] "
      "swizzle 128 : " +
          type + R"(
    tilegpu.launch "g" on %x (%y, %t, %map : i64, )" +
          type + R"(, !tilegpu.tensor_map)
        {threads = 384, cluster_size = 2, shared_bytes = 1024, persistent})",
      "%t: " + type + R"( {tile.name = "t"}, )");
  ASSERT_EQ(variant.plan.steps.size(), 2U);
  plan::Register t = variant.plan.inputs[0].first,
                 x = variant.plan.inputs[1].first,
                 y = variant.plan.inputs[2].first;
  const auto &map = std::get<plan::MakeTensorMap>(variant.plan.steps[0]);
  EXPECT_EQ(map.extents, (std::vector{x, y, x}));
  EXPECT_EQ(map.strides, (std::vector{t + 2, t + 3, t + 1}));
  EXPECT_EQ(map.map, (TensorMap{.elementBytes = 2,
                                .kind = TensorMap::Kind::Float,
                                .rank = 3,
                                .box = {64, 8, 1},
                                .swizzleBytes = 128}));
  const auto &launch = std::get<plan::Launch>(variant.plan.steps[1]);
  EXPECT_EQ(launch.parameters, (std::vector{y, t, t + 1, t + 3, map.result}));
  EXPECT_EQ(std::tie(launch.clusters, launch.persistent, launch.shape.threads,
                     launch.shape.clusterSize, launch.shape.sharedBytes),
            std::tuple(x, true, 384U, 2U, 1024U));
}

} // namespace
