/* A library that adopts the user's locale, once when it is loaded and again while MPI starts. */
#include <dlfcn.h>
#include <locale.h>
#include <stdlib.h>

__attribute__((constructor)) static void adopt_locale(void)
{
    /* A test must not pass merely because the locale is missing. */
    if (!setlocale(LC_ALL, "") || *localeconv()->decimal_point != ',')
        abort();
}

int MPI_Init_thread(int *count, char ***arguments, int required, int *provided);
int MPI_Init_thread(int *count, char ***arguments, int required, int *provided)
{
    int (*real)(int *, char ***, int, int *) = dlsym(RTLD_NEXT, "MPI_Init_thread");
    setlocale(LC_ALL, "");
    return real(count, arguments, required, provided);
}
