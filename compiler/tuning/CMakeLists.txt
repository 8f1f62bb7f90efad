add_tile_library(TileTuning
  CandidateCache.cpp
  Candidates.cpp
  Count.cpp
  Demand.cpp
  Estimate.cpp
  Instructions.cpp
  Machine.cpp
  Resources.cpp
  TermBuilder.cpp
  Trials.cpp
  Tuner.cpp
  Values.cpp
  Winners.cpp
  LINK TileCuda TileDriver)
