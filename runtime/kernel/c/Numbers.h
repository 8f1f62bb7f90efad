/* Numbers, each held as its bits in the low end of a 64-bit word. This folder
 * is C99, which the runtime includes and emitted C starts with. */

#ifndef TILEC_RUNTIME_KERNEL_C_NUMBERS_H
#define TILEC_RUNTIME_KERNEL_C_NUMBERS_H

#include <stdint.h>
#include <string.h>

/* NOLINTBEGIN(modernize-*): this is C. */

#define TC_LOCAL static inline __attribute__((unused))

/* clang-format off */
typedef enum {
  tc_bool, tc_i8, tc_i16, tc_i32, tc_i64, tc_u8, tc_u16, tc_u32, tc_u64,
  tc_f8e4m3, tc_f8e5m2, tc_f16, tc_bf16, tc_f32, tc_f64,
  tc_f8e4m3fnuz, tc_f8e5m2fnuz
} TcType;

typedef enum {
  tcAdd, tcSubtract, tcMultiply, tcDivide, tcRemainder, tcMinimum, tcMaximum,
  tcAbs, tcFloorDivide, tcCeilDivide, tcMultiplyHigh, tcAnd, tcOr, tcXor,
  tcShiftLeft, tcShiftRight, tcModulo
} TcOpcode;
/* clang-format on */

TC_LOCAL int tcWidth(TcType type) {
  static const int widths[] = {1, 8, 16, 32, 64, 8,  16, 32, 64,
                               8, 8, 16, 16, 32, 64, 8,  8};
  return widths[type];
}

TC_LOCAL int tcIsSigned(TcType type) { return type >= tc_i8 && type <= tc_i64; }

/* Such a float's one NaN has the bits of the negative zero that it lacks. */
TC_LOCAL int tcIsFnuz(TcType type) {
  return type == tc_f8e4m3fnuz || type == tc_f8e5m2fnuz;
}

TC_LOCAL uint64_t tcWrap(TcType type, uint64_t bits) {
  return bits & (UINT64_MAX >> (64 - tcWidth(type)));
}

/* An integer, as wide as the word. */
TC_LOCAL uint64_t tcExtend(TcType type, uint64_t bits) {
  int spare = 64 - tcWidth(type);
  return tcIsSigned(type) ? (uint64_t)((int64_t)(bits << spare) >> spare)
                          : bits;
}

TC_LOCAL uint64_t tcBitsOf(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

TC_LOCAL double tcDoubleOf(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Keeps the compiler from fusing a product with a later sum. */
TC_LOCAL double tcRounded(double value) {
  volatile double rounded = value;
  return rounded;
}

TC_LOCAL double tcPowerOfTwo(int exponent) {
  return tcDoubleOf((uint64_t)(exponent + 1023) << 52);
}

/* A float narrower than f64. The patterns have no sign bit. `infinity` is what
 * an infinity becomes, and `overflow` what a finite value past `largest` does.
 */
typedef struct {
  int fractionBits, bias;
  uint64_t largest, infinity, overflow;
} TcFormat;

TC_LOCAL TcFormat tcFormatOf(TcType type) {
  static const TcFormat formats[] = {
      {3, 7, 0x7e, 0x7e, 0x7e},
      {2, 15, 0x7b, 0x7c, 0x7b},
      {10, 15, 0x7bff, 0x7c00, 0x7c00},
      {7, 127, 0x7f7f, 0x7f80, 0x7f80},
      {23, 127, 0x7f7fffff, 0x7f800000, 0x7f800000},
      {0, 0, 0, 0, 0}, /* f64 */
      {3, 8, 0x7f, 0x7f, 0x7f},
      {2, 16, 0x7f, 0x7f, 0x7f}};
  return formats[type - tc_f8e4m3];
}

TC_LOCAL double tcReal(TcType type, uint64_t bits) {
  if (type == tc_f64)
    return tcDoubleOf(bits);
  /* The processor is quicker, but the thread may flush subnormals. */
  if (type == tc_f32 && bits & 0x7f800000) {
    uint32_t word = (uint32_t)bits;
    float single;
    memcpy(&single, &word, sizeof single);
    return single;
  }
  if (type < tc_f8e4m3)
    return tcIsSigned(type) ? (double)(int64_t)tcExtend(type, bits)
                            : (double)bits;
  TcFormat format = tcFormatOf(type);
  uint64_t sign = (uint64_t)1 << (tcWidth(type) - 1), rest = bits & (sign - 1);
  if (tcIsFnuz(type) && bits == sign)
    return __builtin_nan("");
  double value = rest == format.infinity ? __builtin_inf() : __builtin_nan("");
  if (rest <= format.largest) {
    uint64_t binade = rest >> format.fractionBits;
    binade += binade == 0; /* Subnormals continue the first downward. */
    value = (double)(rest - ((binade - 1) << format.fractionBits)) *
            tcPowerOfTwo((int)binade - format.bias - format.fractionBits);
  }
  return bits & sign ? -value : value;
}

TC_LOCAL uint64_t tcNarrow(TcType type, double value) {
  TcFormat format = tcFormatOf(type);
  uint64_t top = (uint64_t)1 << (tcWidth(type) - 1);
  uint64_t sign = tcBitsOf(value) >> 63 ? top : 0;
  if (value != value)
    return tcIsFnuz(type) ? top : top - 1;
  value = __builtin_fabs(value);
  int exponent = (int)(tcBitsOf(value) >> 52) - 1023;
  if (exponent > format.bias + 1)
    return sign | (exponent == 1024 ? format.infinity : format.overflow);
  if (exponent < 1 - format.bias)
    exponent = 1 - format.bias;
  /* Adding 2^52 rounds to the nearest even integer, and leaves it in view. */
  double scaled = value * tcPowerOfTwo(format.fractionBits - exponent);
  uint64_t rest =
      tcBitsOf(scaled + 0x1p52) - tcBitsOf(0x1p52) +
      ((uint64_t)(exponent + format.bias - 1) << format.fractionBits);
  if (tcIsFnuz(type) && rest == 0)
    return 0;
  return sign | (rest > format.largest ? format.overflow : rest);
}

/* Floats round to nearest even, and integers truncate and saturate. */
TC_LOCAL uint64_t tcFromReal(TcType type, double value) {
  /* As in tcReal. */
  if (type == tc_f32 && (!(__builtin_fabs(value) < 0x1p-126) || value == 0)) {
    float single = (float)value;
    uint32_t word;
    memcpy(&word, &single, sizeof word);
    return word;
  }
  if (type >= tc_f8e4m3)
    return type == tc_f64 ? tcBitsOf(value) : tcNarrow(type, value);
  if (type == tc_bool)
    return value != 0;
  int valueBits = tcWidth(type) - tcIsSigned(type);
  double limit = tcPowerOfTwo(valueBits);
  if (value >= 0)
    return value >= limit ? UINT64_MAX >> (64 - valueBits) : (uint64_t)value;
  if (value != value || !tcIsSigned(type))
    return 0;
  return tcWrap(type, (uint64_t)(int64_t)(value < -limit ? -limit : value));
}

/* Whether a float `type` has `value`, or a neighbour that it rounds to. */
TC_LOCAL int tcCanHold(TcType type, double value) {
  /* The least magnitudes that round past the largest number. Only f8e4m3's
   * largest is even, and so takes the tie. */
  static const double limits[] = {
      0x1.d000000000001p8, 0x1.ep15,        0x1.ffep15, 0x1.ffp127,
      0x1.ffffffp127,      __builtin_inf(), 0x1.fp7,    0x1.ep15};
  return !(__builtin_fabs(value) >= limits[type - tc_f8e4m3]) ||
         (__builtin_isinf(value) && type != tc_f8e4m3 && !tcIsFnuz(type));
}

TC_LOCAL uint64_t tcConvert(TcType from, TcType to, uint64_t bits) {
  if (from == to)
    return bits;
  if (from >= tc_f8e4m3 || to == tc_f64 || to == tc_bool)
    return tcFromReal(to, tcReal(from, bits));
  bits = tcExtend(from, bits);
  if (to < tc_f8e4m3)
    return tcWrap(to, bits);
  /* A sticky bit stands for all that a double cannot hold. */
  int negative = tcIsSigned(from) && bits >> 63;
  uint64_t size = negative ? -bits : bits;
  if (size >> 53)
    size = (size | (size & 0x7ff ? 0x800 : 0)) & ~(uint64_t)0x7ff;
  return tcFromReal(to, negative ? -(double)size : (double)size);
}

/* 1 for less, 2 for equal, 4 for greater and 8 for unordered. */
TC_LOCAL int tcCompare(TcType type, uint64_t a, uint64_t b) {
  if (type >= tc_f8e4m3) {
    double x = tcReal(type, a), y = tcReal(type, b);
    return x < y ? 1 : x == y ? 2 : x > y ? 4 : 8;
  }
  uint64_t flip = (uint64_t)tcIsSigned(type) << (tcWidth(type) - 1);
  return a == b ? 2 : (a ^ flip) < (b ^ flip) ? 1 : 4;
}

/* `direction` is -1 to round down, 1 to round up and 0 to truncate. */
TC_LOCAL uint64_t tcQuotient(TcType type, uint64_t a, uint64_t b,
                             int direction) {
  int isALess = tcIsSigned(type) && a >> 63,
      isBLess = tcIsSigned(type) && b >> 63;
  uint64_t x = isALess ? -a : a, y = isBLess ? -b : b;
  int sign = isALess == isBLess ? 1 : -1;
  uint64_t size = y == 0 ? 0 : x / y + (x % y != 0 && sign == direction);
  return sign < 0 ? -size : size;
}

TC_LOCAL uint64_t tcInteger(TcOpcode opcode, TcType type, uint64_t left,
                            uint64_t right) {
  __extension__ typedef __int128 Wide;
  __extension__ typedef unsigned __int128 WideBits;
  uint64_t a = tcExtend(type, left), b = tcExtend(type, right), result = 0;
  Wide x = tcIsSigned(type) ? (Wide)(int64_t)a : (Wide)a;
  Wide y = tcIsSigned(type) ? (Wide)(int64_t)b : (Wide)b;
  /* clang-format off */
  switch (opcode) {
  case tcAdd: result = a + b; break;
  case tcSubtract: result = a - b; break;
  case tcMultiply: result = a * b; break;
  case tcDivide: result = tcQuotient(type, a, b, 0); break;
  case tcFloorDivide: result = tcQuotient(type, a, b, -1); break;
  case tcCeilDivide: result = tcQuotient(type, a, b, 1); break;
  case tcRemainder: result = b ? a - tcQuotient(type, a, b, 0) * b : 0; break;
  case tcModulo: result = b ? a - tcQuotient(type, a, b, -1) * b : 0; break;
  case tcMinimum: result = x < y ? a : b; break;
  case tcMaximum: result = x > y ? a : b; break;
  case tcAbs: result = x < 0 ? -a : a; break;
  case tcMultiplyHigh:
    result = (uint64_t)((WideBits)x * (WideBits)y >> tcWidth(type)); break;
  case tcAnd: result = a & b; break;
  case tcOr: result = a | b; break;
  case tcXor: result = a ^ b; break;
  case tcShiftLeft: result = b < 64 ? a << b : 0; break;
  case tcShiftRight: result = (uint64_t)(x >> (b < 64 ? b : 64)); break;
  }
  /* clang-format on */
  return tcWrap(type, result);
}

/* Propagates NaN, and orders -0 below +0. */
TC_LOCAL double tcExtreme(double a, double b, int greatest) {
  if (a != a || b != b)
    return a + b;
  int isLess = a == b ? (int)(tcBitsOf(a) >> 63) : a < b;
  return isLess == greatest ? b : a;
}

/* a * b + c for narrow floats, rounded to odd so that only the next rounding
 * counts. */
TC_LOCAL double tcFuse(double a, double b, double c) {
  double product = a * b, sum = product + c;
  double part = sum - product, lost = (product - (sum - part)) + (c - part);
  if (lost == 0 || lost != lost || tcBitsOf(sum) % 2 == 1)
    return sum;
  return tcDoubleOf(tcBitsOf(sum) + ((lost > 0) == (sum > 0) ? 1 : UINT64_MAX));
}

/* NOLINTEND(modernize-*) */

#endif /* TILEC_RUNTIME_KERNEL_C_NUMBERS_H */
