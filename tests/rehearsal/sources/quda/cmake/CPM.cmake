message(FATAL_ERROR "CPM.cmake would be downloaded")
