# A compiler and the libraries that assay is built with, for machines without root or apt.
# docs/install.md says how to use it.
name: assay
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - cli11
  - eigen
  - fmt
  - gtest
  - libboost-devel
  - libprotobuf
  - nlohmann_json
  - onnx
  - onednn
  - utfcpp
  - xxhash
  - zlib
  - python
  - pip
