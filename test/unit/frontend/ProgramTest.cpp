#include "compiler/frontend/Frontend.h"
#include "compiler/syntax/Source.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/ConvertUTF.h"

#include <gtest/gtest.h>

#include <bit>

#include <regex>

using namespace mlir;

namespace tilec::frontend {
namespace {

class ProgramTest : public testing::Test {
protected:
  void load(StringRef text) {
    program = Program();
    ASSERT_TRUE(succeeded(program.loadText(context, "a.tile", text)))
        << log.take();
  }

  /// The IR of the kernel `k`, or else its errors.
  std::string build(const Specialization &specialization) {
    BuildResult built = program.build(context, "k", specialization);
    std::string text;
    if (built.module && succeeded(verify(*built.module)))
      llvm::raw_string_ostream(text) << *built.module;
    return text + log.take();
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Program program;
  DiagnosticLog log{context, program};
};

std::string replace(const std::string &text, const char *pattern,
                    const char *by) {
  return std::regex_replace(text, std::regex(pattern), by);
}

/// `text` in UTF-16 or UTF-32.
std::string widen(StringRef text, size_t width, bool isBigEndian) {
  std::wstring characters;
  llvm::ConvertUTF8toWide(text, characters);
  std::string bytes;
  auto append = [&](uint32_t unit) {
    for (size_t i = 0; i < width; ++i)
      bytes += static_cast<char>(unit >> 8 * (isBigEndian ? width - 1 - i : i));
  };
  for (auto character : characters) {
    auto code = std::bit_cast<uint32_t>(character);
    if (width == 2 && code > 0xFFFF) {
      append(0xD800 + ((code - 0x10000) >> 10));
      code = 0xDC00 + (code & 0x3FF);
    }
    append(code);
  }
  return bytes;
}

TEST_F(ProgramTest, SourcesAsPeopleSaveThemGiveTheSameKernel) {
  const std::string clean = R"(@kernel
def k(x: Tensor[f32, N], y: Out[f32, N]):
    for n in grid(tiles(N, 64)):
        total = x[n] + 1
        if n.start > 0:
            print("café 🙂")
        y[n] = total
)";
  const std::string mark = "\uFEFF";
  std::vector<std::string> variants{
      replace(clean, "\n", "\r\n"),
      replace(clean, "\n", "\r"),
      replace(clean, "\n", "\r\r\n"),
      replace(clean, "\n", " \t\n"),
      replace(clean, "\n", "\n\n   \n"),
      replace(clean, "\n", "  # größe “caf\xE9”\n# margin\n"),
      replace(clean, "    ", "\t"),
      replace(clean, "    ", " "),
      replace(clean, "    ", "\u00A0\u00A0 \u00A0"),
      replace(clean, " = ", "\u00A0=\u202F"),
      replace(clean, "total", "Σ合計"),
      replace(clean, "(N|64|\")([\\])])", "$1,\n$2"),
      replace(clean, " \\+ ", " \\\n+ \\ \n  "),
      replace(clean, ":\n    for", ":\n    '''It's \"\\\n\n doc'''\n    for"),
      replace(clean, ":\n            (print.*)", ": pass; $1;"),
      "\n" + replace(clean, "(.+)", "      $1") + "  ",
      "#!/usr/bin/env tilec\n\f\n\"\"\"Doc.\"\"\"\n" + clean + "\x1A",
      clean.substr(0, clean.size() - 1),
      mark + clean,
  };
  for (size_t width : {2, 4})
    for (bool isBigEndian : {false, true})
      for (const std::string &text :
           {clean, mark + replace(clean, "\n", "\r\n")})
        variants.push_back(widen(text, width, isBigEndian));

  Specialization specialization{{}, {{"x", {}}, {"y", {}}}};
  load(clean);
  std::string expected = build(specialization);
  ASSERT_NE(expected.find("tile.store"), std::string::npos) << expected;
  for (const std::string &variant : variants) {
    SCOPED_TRACE(variant);
    EXPECT_NE(variant, clean);
    load(variant);
    EXPECT_EQ(build(specialization), expected);
  }
}

TEST(SourceFile, EachBrokenUnitBecomesOneReplacementCharacter) {
  using namespace std::string_view_literals;
  auto decode = [](std::string_view bytes) {
    return syntax::SourceFile("a.tile", bytes).getText().str();
  };
  // Half a pair: in the middle, the wrong half, and at the end.
  EXPECT_EQ(decode("x\0\0\xD8y\0"sv), "x\uFFFDy\n");
  EXPECT_EQ(decode("\0x\xDC\0\0y"sv), "x\uFFFDy\n");
  EXPECT_EQ(decode("x\0y\0\0\xD8"sv), "xy\uFFFD\n");
  // Half a unit.
  EXPECT_EQ(decode("x\0y\0z"sv), "xy\uFFFD\n");
  // In UTF-32, a surrogate and a number past Unicode's last.
  EXPECT_EQ(decode("x\0\0\0\0\xD8\0\0\0\0\x11\0y\0\0\0"sv), "x\uFFFD\uFFFDy\n");
}

TEST_F(ProgramTest, ASignatureListsTheWrittenParametersAndThenTheImpliedOnes) {
  load(R"(
ROWS = 2 * 4
@kernel
def k(x: Tensor[T, ROWS + 1, cdiv(N, 2)], y: Out[f16, D] | None = None,
      D: const = 3, gain: T = 0.5, B: const = tune(8, "wide")):
    pass
)");
  using Kind = Parameter::Kind;
  ASSERT_EQ(program.getKernels().size(), 1U);
  const std::vector<Parameter> &parameters = program.getKernels()[0].parameters;
  std::vector<std::pair<std::string, Kind>> listed;
  listed.reserve(parameters.size());
  for (const Parameter &parameter : parameters)
    listed.emplace_back(parameter.name, parameter.kind);
  ASSERT_EQ(listed, (decltype(listed){{"x", Kind::Tensor},
                                      {"y", Kind::Out},
                                      {"D", Kind::Const},
                                      {"gain", Kind::Scalar},
                                      {"B", Kind::Const},
                                      {"T", Kind::Type},
                                      {"N", Kind::Extent}}));
  EXPECT_EQ(parameters[0].shape[0].literal, 9);
  EXPECT_EQ(parameters[0].shape[1].kind, ExtentExpr::Kind::CeilDiv);
  EXPECT_TRUE(parameters[1].optional);
  EXPECT_EQ(std::get<std::string>(parameters[3].elementType), "T");
  EXPECT_EQ(parameters[4].defaults,
            (std::vector<Constant>{int64_t{8}, std::string("wide")}));
  EXPECT_EQ(std::pair(parameters[2].line, parameters[2].column),
            std::pair(5U, 7U));
}

TEST_F(ProgramTest, OnlyAConstantAssertFailsQuietly) {
  load("@kernel\ndef k(B: const):\n    assert B > 1\n    oops\n");
  BuildOptions quiet{.quietAsserts = true};
  EXPECT_TRUE(program.build(context, "k", {{{"B", int64_t{1}}}, {}}, quiet)
                  .failedAssert);
  EXPECT_EQ(log.take(), "");
  EXPECT_FALSE(program.build(context, "k", {{{"B", int64_t{2}}}, {}}, quiet)
                   .failedAssert);
  EXPECT_NE(log.take().find("unknown name 'oops'"), std::string::npos);
}

TEST_F(ProgramTest, ABuildNeedsAKernelAndItsConstants) {
  load("@kernel\ndef k(B: const):\n\tpass\n");
  EXPECT_EQ(build({}),
            R"(a.tile:2:7: error: 'B' has no value; pass one, as in 'B=...'
def k(B: const):
      ^
)");
  load("X = 1");
  EXPECT_EQ(build({}),
            R"(error: there is no kernel 'k'; mark a function with '@kernel'
)");
}

TEST_F(ProgramTest, ACaretStandsUnderItsCharacterWhateverComesBefore) {
  load("@kernel\ndef k():\n\t合計, é = 1, oops\n");
  EXPECT_EQ(StringRef(build({})).split('\n').second, "    合計, é = 1, oops\n"
                                                     "                 ^~~~\n");
  emitRemark(FileLineColLoc::get(&context, "a.tile", 2, 5),
             "from a later stage");
  EXPECT_EQ(log.take(),
            "a.tile:2:5: remark: from a later stage\ndef k():\n    ^\n");
}

} // namespace
} // namespace tilec::frontend
