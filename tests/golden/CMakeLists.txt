add_dependencies(golden_test assay)
