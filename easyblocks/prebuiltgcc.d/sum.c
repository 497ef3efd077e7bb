#include <crypt.h>
#include <stdio.h>

int main(void) {
    int sum = 0;
#pragma omp parallel for num_threads(2) reduction(+ : sum)
    for (int i = 1; i <= 100; i++)
        sum += i;
    printf("%d\n", sum);
    return crypt("key", "$6$salt") == NULL;
}
