file(GLOB sources CONFIGURE_DEPENDS plugin/*.cc)
assay_add_test_plugin(corpus ${sources})
add_dependencies(corpus_test test_plugin_corpus)
assay_add_test_plugins(corpus_test)
