# The peer is a project of its own, so that Graft never needs MLIR. `./dev bench versus` builds it.

cmake_minimum_required(VERSION 3.25)
project(GraftPeer LANGUAGES C CXX)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/mlir)
find_package(benchmark REQUIRED)
find_package(ZLIB REQUIRED)

# The archives are named directly. MLIR's own targets would link LLVM as a shared library, which is
# slower to call.
set(archives
  MLIRTransformUtils MLIRRewrite MLIRRewritePDL MLIRPDLToPDLInterp MLIRPDLInterpDialect MLIRPDLDialect MLIRPass
  MLIRAnalysis MLIRParser MLIRAsmParser MLIRBytecodeReader MLIRBytecodeOpInterface
  MLIRCallInterfaces MLIRControlFlowInterfaces MLIRDataLayoutInterfaces MLIRFunctionInterfaces
  MLIRInferIntRangeInterface MLIRInferTypeOpInterface MLIRLoopLikeInterface MLIRPresburger
  MLIRSideEffectInterfaces MLIRViewLikeInterface MLIRIR MLIRSupport LLVMSupport LLVMDemangle)
list(TRANSFORM archives REPLACE ".+" "${LLVM_LIBRARY_DIR}/lib\\0.a")

add_executable(mlir_peer peer.cc)
target_compile_features(mlir_peer PRIVATE cxx_std_20)
target_compile_options(mlir_peer PRIVATE -O2 -DNDEBUG -Wall -Wextra)
target_include_directories(mlir_peer SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_include_directories(mlir_peer PRIVATE ../..)
target_link_libraries(mlir_peer PRIVATE
  "$<LINK_GROUP:RESCAN,${archives}>" ZLIB::ZLIB zstd benchmark::benchmark_main)
