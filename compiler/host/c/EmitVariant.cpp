#include "compiler/host/c/EmitVariant.h"

#include "runtime/kernel/Numbers.h"
#include "runtime/plan/Lifetimes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace tilec::c {
namespace {

using namespace plan;

/// An opcode's name in kernel/c/Numbers.h if it takes integers, and what it
/// does to the doubles {0}, {1} and {2} if it takes floats.
struct Spelling {
  std::string_view integer, real;
  bool needsLibm = false;
};

/// In the order of `Opcode`.
constexpr std::array<Spelling, static_cast<size_t>(Opcode::Erf) + 1> kSpellings{
    {{"Add", "{0} + {1}"},
     {"Subtract", "{0} - {1}"},
     {"Multiply", "{0} * {1}"},
     {"Divide", "{0} / {1}"},
     {"Remainder", "fmod({0}, {1})", true},
     {"Minimum", "tcExtreme({0}, {1}, 0)"},
     {"Maximum", "tcExtreme({0}, {1}, 1)"},
     {"Abs", "__builtin_fabs({0})"},
     {"FloorDivide", ""},
     {"CeilDivide", ""},
     {"MultiplyHigh", ""},
     {"And", ""},
     {"Or", ""},
     {"Xor", ""},
     {"ShiftLeft", ""},
     {"ShiftRight", ""},
     {"", "fma({0}, {1}, {2})", true},
     {"", "pow({0}, {1})", true},
     {"", "floor({0})", true},
     {"", "ceil({0})", true},
     {"", "trunc({0})", true},
     {"", "rint({0})", true},
     {"", "sqrt({0})", true},
     {"", "1 / sqrt({0})", true},
     {"", "exp({0})", true},
     {"", "exp2({0})", true},
     {"", "log({0})", true},
     {"", "log2({0})", true},
     {"", "log1p({0})", true},
     {"", "sin({0})", true},
     {"", "cos({0})", true},
     {"", "tanh({0})", true},
     {"", "erf({0})", true}}};

Spelling getSpelling(const Compute &step) {
  if (step.opcode == Opcode::Fma && step.type != ElementType::F64)
    return {"", "tcFuse({0}, {1}, {2})"};
  return kSpellings.at(static_cast<size_t>(step.opcode));
}

std::string spell(ElementType type) {
  return fmt::format("tc_{}", getInfo(type).name);
}

/// Such as `r[1], r[5]`, with each register put into `pattern`.
std::string list(std::span<const Register> registers,
                 const std::string &pattern) {
  std::vector<std::string> items;
  for (Register one : registers)
    items.push_back(fmt::format(fmt::runtime(pattern), one));
  return items.empty() ? "0" : fmt::to_string(fmt::join(items, ", "));
}

/// Writes a plan's steps as statements on the registers `r`.
class PlanWriter {
public:
  explicit PlanWriter(std::string module) : module(std::move(module)) {}

  std::string write(const Signature &signature, const LaunchPlan &plan) {
    line("uint64_t r[{}] = {{0}};", std::max<size_t>(plan.registers.size(), 1));
    line("(void)call, (void)values, (void)r;");
    for (size_t i = 0; i < plan.registers.size(); ++i)
      if (plan.registers[i] != 0)
        line("r[{}] = {}u;", i, plan.registers[i]);
    for (auto [parameter, first] : plan.inputs)
      if (signature.parameters[parameter].isTensor())
        line("tcSetTensor(&r[{}], &values[{}]);", first, parameter);
      else
        line("r[{}] = values[{}].bits;", first, parameter);

    std::set<size_t> targets;
    for (const Step &step : plan.steps)
      if (const auto *jump = std::get_if<JumpUnless>(&step))
        targets.insert(jump->target);
    keptScratch = findKeptScratch(plan);
    for (position = 0; position <= plan.steps.size(); ++position) {
      if (targets.contains(position))
        text += fmt::format("step{}:\n", position);
      if (position < plan.steps.size())
        std::visit([&](const auto &step) { write(step); },
                   plan.steps[position]);
    }
    line("return NULL;");
    return std::move(text);
  }

private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args &&...args) {
    text += "  " + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  void write(const Compute &step) {
    auto [a, b, c] = step.operands;
    std::string type = spell(step.type);
    auto read = [&](Register from) {
      return fmt::format("tcReal({}, r[{}])", type, from);
    };
    if (isFloat(step.type))
      line("r[{}] = tcFromReal({}, tcRounded({}));", step.result, type,
           fmt::format(fmt::runtime(getSpelling(step).real), read(a), read(b),
                       read(c)));
    else
      line("r[{}] = tcInteger(tc{}, {}, r[{}], r[{}]);", step.result,
           getSpelling(step).integer, type, a, b);
  }

  void write(const Compare &step) {
    line("r[{}] = (tcCompare({}, r[{}], r[{}]) & {}) != 0;", step.result,
         spell(step.type), step.a, step.b, step.relations);
  }

  void write(const Convert &step) {
    line("r[{}] = tcConvert({}, {}, r[{}]);", step.result, spell(step.from),
         spell(step.to), step.source);
  }

  void write(const Copy &step) {
    line("memmove(&r[{}], &r[{}], {} * sizeof *r);", step.result, step.source,
         step.count);
  }

  void write(const JumpUnless &step) {
    line("if (!r[{}]) goto step{};", step.condition, step.target);
  }

  void write(const GetProcessors &step) {
    line("r[{}] = (uint64_t)call->gpu->processors;", step.result);
  }

  void write(const Assert &step) {
    line("if (!r[{}]) return {};", step.condition, quote(step.message));
  }

  void write(const Print &step) {
    for (size_t i = 0; i < step.values.size(); ++i)
      line("fputs({}, stdout), tcPrint({}, r[{}]);", quote(step.text[i]),
           spell(step.values[i].second), step.values[i].first);
    line("puts({}), fflush(stdout);", quote(step.text.back()));
  }

  void write(const Scratch &step) {
    line("{{");
    line("  TcValue scratch = {{.rank = {}, .elementBytes = {}, .shape = "
         "{{{}}}}};",
         step.extents.size(), getInfo(step.type).bytes,
         list(step.extents, "(int64_t)r[{}]"));
    const std::vector<Register> &kept = keptScratch[position];
    line("  const uint64_t kept[] = {{{}}};", list(kept, "r[{}]"));
    line("  TC_TRY(tcReleaseScratch(call, kept, {}));", kept.size());
    line("  const char *why = tcMakeScratch(call, &scratch, {}, {:d}, {:d});",
         step.alignment, step.zeroed, step.mappable);
    line("  if (why) return tcFail(\"%scannot make a scratch tensor: %s%s\", "
         "{}, why, {});",
         quote(step.errorPrefix), quote(step.errorSuffix));
    line("  tcSetTensor(&r[{}], &scratch);", step.result);
    line("}}");
  }

  /// The caller passes every output.
  void write(const ZeroOutput &) {}

  void write(const GetMember &step) {
    line("tcGetMember(&r[{}], &values[{}], r[{}]);", step.result,
         step.parameter, step.index);
  }

  void write(const ZeroScratch &step) {
    line("TC_TRY(tcZero(call, r[{}], r[{}]));", step.address, step.bytes);
  }

  void write(const MakeTensorMap &step) {
    const TensorMap &map = step.map;
    line("{{");
    line("  TcTensorMap map = {{(TcMapKind){}, {}, {}, {}, {{{}}}, r[{}], "
         "{{{}}}, "
         "{{{}}}}};",
         static_cast<int>(map.kind), map.swizzleBytes, map.elementBytes,
         map.rank, fmt::join(map.box, ", "), step.address,
         list(step.extents, "r[{}]"),
         list(step.strides, "r[{}] * " + std::to_string(map.elementBytes)));
    line("  TC_TRY(tcEncode(call, &map, &r[{}]));", step.result);
    line("}}");
  }

  void write(const Launch &step) {
    auto [threads, clusterSize, sharedBytes, overlapsPrevious, isCooperative] =
        step.shape;
    line("{{");
    line("  static TcFunction function = {{&{}, {}, {}, {}, {}, {:d}, {:d}, "
         "{:d}, NULL}};",
         module, quote(step.function), threads, clusterSize, sharedBytes,
         overlapsPrevious, isCooperative, step.persistent && !step.isStealing);
    line("  void *parameters[] = {{{}}};", list(step.parameters, "&r[{}]"));
    line("  TC_TRY(tcLaunch(call, &function, (int64_t)r[{}], parameters));",
         step.clusters);
    line("}}");
  }

  std::string module, text;
  /// The number of the step that is being written.
  size_t position = 0;
  std::vector<std::vector<Register>> keptScratch;
};

} // namespace

std::string quote(std::string_view bytes) {
  constexpr size_t kLongestLine = 110;
  std::string text = "\"";
  size_t lineStart = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    auto byte = static_cast<unsigned char>(bytes[i]);
    bool isLast = i + 1 == bytes.size();
    bool precedesDigit = !isLast && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';
    if (byte == '\n' || byte == '\t')
      text += byte == '\n' ? "\\n" : "\\t";
    else if (byte == '"' || byte == '\\' || byte == '?')
      text += {'\\', bytes[i]};
    else if (byte >= ' ' && byte <= '~')
      text += bytes[i];
    else
      text += fmt::format("\\{:0{}o}", byte, precedesDigit ? 3 : 1);
    if (!isLast && (byte == '\n' || text.size() - lineStart > kLongestLine)) {
      text += "\"\n    \"";
      lineStart = text.size();
    }
  }
  return text + '"';
}

std::string emitVariant(const Signature &signature, const Variant &variant,
                        const std::string &name) {
  return fmt::format(
      R"(
static const char {0}Cubin[] __attribute__((aligned(16))) =
    {1};
static const char {0}Ptx[] =
    {2};
static __attribute__((unused)) TcModule {0}Module = {{"{3}", {0}Ptx, {0}Cubin, NULL}};

static const char *{0}(TcCall *call, const TcValue *values) {{
{4}}}
)",
      name, quote(variant.cubin), quote(variant.ptx), variant.target,
      PlanWriter(name + "Module").write(signature, variant.plan));
}

bool needsLibm(const Variant &variant) {
  return std::ranges::any_of(variant.plan.steps, [](const Step &step) {
    const auto *compute = std::get_if<Compute>(&step);
    return compute && isFloat(compute->type) && getSpelling(*compute).needsLibm;
  });
}

} // namespace tilec::c
