#include <stdio.h>

int main(void) {
    int sum = 0;
    for (int number = 1; number <= 100; number++) {
        sum += number;
    }
    printf("Hello from this site. Sum = %d\n", sum);
    return 0;
}
