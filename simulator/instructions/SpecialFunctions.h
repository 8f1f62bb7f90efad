#ifndef TILEC_SIMULATOR_INSTRUCTIONS_SPECIALFUNCTIONS_H
#define TILEC_SIMULATOR_INSTRUCTIONS_SPECIALFUNCTIONS_H

/// Hopper's special function unit (`MUFU` in SASS), bit for bit.
///
/// Each function reads at most 23 bits of its argument's fraction, and returns
/// the unit's wide sum. The caller flushes subnormals, and truncates the result
/// to its own type.
namespace tilec::sim::unit {

double rcp(double x);
double rsqrt(double x);
double sqrt(double x);
double ex2(double x);
double lg2(double x);
double sin(double turns);
double cos(double turns);
double tanh(double x);

} // namespace tilec::sim::unit

#endif // TILEC_SIMULATOR_INSTRUCTIONS_SPECIALFUNCTIONS_H
