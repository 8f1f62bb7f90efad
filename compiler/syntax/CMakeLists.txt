add_tile_library(TileSyntax
  Ast.cpp
  Characters.cpp
  Lexer.cpp
  ParseExpressions.cpp
  ParseStatements.cpp
  Reporter.cpp
  Source.cpp)
