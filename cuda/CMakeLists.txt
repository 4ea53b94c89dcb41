halomark_folder_library(LINK halomark_core ${CMAKE_DL_LIBS})
