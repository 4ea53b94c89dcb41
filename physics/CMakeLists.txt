halomark_folder_library(LINK halomark_core)

# The devices compile each of these headers; core/problem.h has the one list.
file(STRINGS ${PROJECT_SOURCE_DIR}/core/problem.h list_line REGEX "define FOR_EACH_PHYSICS")
string(REGEX MATCHALL "entry\\([a-z_]+\\)" names "${list_line}")
list(TRANSFORM names REPLACE "entry\\((.*)\\)" "\\1")
set(HALOMARK_PHYSICS ${names} PARENT_SCOPE)
