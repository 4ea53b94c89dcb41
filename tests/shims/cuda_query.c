/* Makes MPI's CUDA query answer yes if CUDA_QUERY_SAYS is 1, and no otherwise. */
#include <stdlib.h>

int MPIX_Query_cuda_support(void);

int MPIX_Query_cuda_support(void)
{
    const char *answer = getenv("CUDA_QUERY_SAYS");
    return answer && *answer == '1';
}
