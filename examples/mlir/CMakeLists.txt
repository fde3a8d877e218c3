# A project of its own, so that Graft never needs MLIR. `./dev bench replay` builds and runs it.

cmake_minimum_required(VERSION 3.25)
project(GraftOnMlir LANGUAGES C CXX)

find_package(Graft 0.1 REQUIRED)
find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/mlir)

add_executable(replay replay.cc)
target_compile_options(replay PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_include_directories(replay SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(replay PRIVATE
  graft::core MLIRArithDialect MLIRFuncDialect MLIRMathDialect MLIRTransformUtils)
