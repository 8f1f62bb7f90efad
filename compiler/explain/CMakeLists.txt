add_tile_library(TileExplain
  Advice.cpp
  Explain.cpp
  Grids.cpp
  Html.cpp
  LinkBytes.cpp
  Links.cpp
  Loops.cpp
  Text.cpp
  LINK TileTuning)
