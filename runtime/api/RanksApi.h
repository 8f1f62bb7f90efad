#ifndef TILEC_RUNTIME_API_RANKSAPI_H
#define TILEC_RUNTIME_API_RANKSAPI_H

#include "runtime/ranks/Rank.h"

struct TilecRanks final : tilec::ranks::Rank {
  using Rank::Rank;
};

#endif // TILEC_RUNTIME_API_RANKSAPI_H
