/* Lets a C++ test reach the arithmetic that emitted C starts with. */

#include "compiler/host/c/support/Numbers.c"

uint64_t computeInC(int opcode, int type, uint64_t a, uint64_t b) {
  return tcInteger((TcOpcode)opcode, (TcType)type, a, b);
}

uint64_t convertInC(int from, int to, uint64_t bits) {
  return tcConvert((TcType)from, (TcType)to, bits);
}

int compareInC(int type, uint64_t a, uint64_t b) {
  return tcCompare((TcType)type, a, b);
}

uint64_t fuseInC(int number, uint64_t a, uint64_t b, uint64_t c) {
  TcType type = (TcType)number;
  return tcFromReal(type,
                    tcFuse(tcReal(type, a), tcReal(type, b), tcReal(type, c)));
}

uint64_t pickExtremeInC(int number, uint64_t a, uint64_t b, int greatest) {
  TcType type = (TcType)number;
  return tcFromReal(type,
                    tcExtreme(tcReal(type, a), tcReal(type, b), greatest));
}
