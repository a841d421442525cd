# Compiles the installed ONNX schema with our Protobuf, and adds it to `proto_sources`. Under a
# package name of its own it cannot clash with another copy in the process, such as PyTorch's, and
# the lite runtime registers nothing at start-up.
file(GLOB conda_packages "$ENV{CONDA_PREFIX}/lib/python3.*/site-packages")
find_file(ASSAY_ONNX_SCHEMA onnx/onnx.proto HINTS ${conda_packages} REQUIRED
          DOC "ONNX's onnx.proto, of version 1.12 or later")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ASSAY_ONNX_SCHEMA}")
file(READ "${ASSAY_ONNX_SCHEMA}" schema)
string(REGEX REPLACE "\noption optimize_for[^\n]*" "" schema "${schema}")
string(REGEX REPLACE "\npackage [^\n]*" "\npackage assay.schema;\noption optimize_for = LITE_RUNTIME;"
       schema "${schema}")
set(stem "${generated}/runner/onnx/schema")
file(CONFIGURE OUTPUT "${stem}.proto" CONTENT "@schema@" @ONLY)
add_custom_command(OUTPUT "${stem}.pb.cc" "${stem}.pb.h"
  COMMAND protobuf::protoc --cpp_out=. runner/onnx/schema.proto
  DEPENDS "${stem}.proto" WORKING_DIRECTORY "${generated}" VERBATIM)
list(APPEND proto_sources "${stem}.pb.cc")
