find_path(ASSAY_ONNX_INCLUDE onnx/onnx_pb.h REQUIRED)
find_library(ASSAY_ONNX_PROTO onnx_proto REQUIRED)
find_path(ASSAY_ONNX_VECTORS node/test_add/model.onnx PATHS /usr/share/libonnx-testdata/data
          REQUIRED)
target_sources(reference_test PRIVATE driver.cc)
target_include_directories(reference_test SYSTEM PRIVATE "${ASSAY_ONNX_INCLUDE}")
target_compile_definitions(reference_test PRIVATE ONNX_ML ONNX_NAMESPACE=onnx
                           "ASSAY_ONNX_VECTORS=\"${ASSAY_ONNX_VECTORS}\"")
target_link_libraries(reference_test PRIVATE "${ASSAY_ONNX_PROTO}" ${CMAKE_DL_LIBS})
add_dependencies(reference_test assay_reference)
