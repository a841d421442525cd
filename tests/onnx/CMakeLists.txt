# ONNX's own library parses the tests' models from text.
find_path(ASSAY_ONNX_INCLUDE onnx/onnx_pb.h REQUIRED)
find_library(ASSAY_ONNX_LIBRARY onnx REQUIRED)
find_library(ASSAY_ONNX_PROTO onnx_proto REQUIRED)
find_path(ASSAY_ONNX_VECTORS node/test_add/model.onnx PATHS /usr/share/libonnx-testdata/data
          REQUIRED)
target_sources(onnx_test PRIVATE text_model.cc)
target_include_directories(onnx_test SYSTEM PRIVATE "${ASSAY_ONNX_INCLUDE}")
set_source_files_properties(text_model.cc TARGET_DIRECTORY onnx_test PROPERTIES
                            COMPILE_DEFINITIONS "ONNX_ML;ONNX_NAMESPACE=onnx")
target_compile_definitions(onnx_test PRIVATE "ASSAY_ONNX_VECTORS=\"${ASSAY_ONNX_VECTORS}\"")
target_compile_options(onnx_test PRIVATE -Wno-missing-field-initializers)
target_link_libraries(onnx_test PRIVATE "${ASSAY_ONNX_LIBRARY}" "${ASSAY_ONNX_PROTO}")
