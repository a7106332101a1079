hotkv_add_subdirectories()
