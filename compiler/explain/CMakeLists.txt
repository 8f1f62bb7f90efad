add_tile_library(TileExplain
  Advice.cpp
  Grids.cpp
  Html.cpp
  LinkBytes.cpp
  Links.cpp
  Report.cpp
  Text.cpp
  LINK TileTuning)
