/// How a launch plan is stored. Artifact.cpp says how this may change.

#ifndef TILEC_RUNTIME_STORE_PLANRECORDS_H
#define TILEC_RUNTIME_STORE_PLANRECORDS_H

#include "runtime/plan/LaunchPlan.h"
#include "runtime/store/Records.h"

// A binding names every member, so none can be added and forgotten here.
#define TILEC_RECORD(Type, ...)                                                \
  static void listFields(auto &io, Type &value) {                              \
    auto &[__VA_ARGS__] = value;                                               \
    io(__VA_ARGS__);                                                           \
  }

namespace tilec::records {

using namespace plan;

TILEC_RECORD(TensorMap, address, elementBytes, kind, rank, extents, strides,
             box, swizzleBytes)
TILEC_RECORD(LaunchShape, threads, clusterSize, sharedBytes, overlapsPrevious,
             isCooperative)
TILEC_RECORD(Compute, opcode, type, result, operands)
TILEC_RECORD(Compare, relations, type, result, a, b)
TILEC_RECORD(Convert, from, to, result, source)
TILEC_RECORD(Copy, result, source, count)
TILEC_RECORD(JumpUnless, condition, target)
TILEC_RECORD(GetProcessors, result)
TILEC_RECORD(Assert, condition, message, blamesArguments)
TILEC_RECORD(Print, text, values)
TILEC_RECORD(Scratch, result, type, extents, alignment, zeroed, mappable,
             prefix, suffix)
TILEC_RECORD(MakeTensorMap, result, map, address, extents, strides)
TILEC_RECORD(Launch, function, shape, persistent, clusters, parameters,
             isStealing)
TILEC_RECORD(ZeroOutput, parameter)
TILEC_RECORD(ZeroScratch, address, bytes)
TILEC_RECORD(GetMember, result, parameter, index)
TILEC_RECORD(Input, parameter, first)
TILEC_RECORD(LaunchPlan, registers, inputs, steps)

} // namespace tilec::records

#endif // TILEC_RUNTIME_STORE_PLANRECORDS_H
