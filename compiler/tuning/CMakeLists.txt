add_tile_library(TileTuning
  CandidateCache.cpp
  Candidates.cpp
  Trials.cpp
  Tuner.cpp
  Winners.cpp
  LINK TileDriver)
