#include "src/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t weir_proc_bytes(const char *path, const char *label) {
    char text[2048] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = 0;
        (void)fclose(file);
    }
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, 10) << 10 : 0;
}
