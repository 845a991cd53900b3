#include "python/native/imports.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The loader has turned the table's offsets into addresses. */
static uintptr_t dynamic_value(const struct link_map *map, Elf64_Sxword tag) {
    const Elf64_Dyn *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry->d_un.d_val;
}

static void **find_in(const struct link_map *map, Elf64_Sxword table, Elf64_Sxword table_bytes,
                      const char *name) {
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(map, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(map, DT_STRTAB);
    const Elf64_Rela *relocations = (const Elf64_Rela *)dynamic_value(map, table);
    for (size_t i = 0; i < dynamic_value(map, table_bytes) / sizeof *relocations; i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, name) == 0) {
            return (void **)(map->l_addr + relocations[i].r_offset);
        }
    }
    return NULL;
}

void **imports_find(void *library, const char *name) {
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0) {
        return NULL;
    }
    /* A library that was built with -fno-plt has its calls in the second table. */
    void **entry = find_in(map, DT_JMPREL, DT_PLTRELSZ, name);
    return entry ? entry : find_in(map, DT_RELA, DT_RELASZ, name);
}

/* The page stays writable, since the loader may still have to fill in other entries on it. */
weir_status imports_replace(void **entry, void *function) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    if (mprotect((void *)((uintptr_t)entry / page * page), page, PROT_READ | PROT_WRITE) != 0) {
        return weir_fail(WEIR_IO_ERROR, "a library's calls cannot be redirected: %s",
                         strerror(errno));
    }
    *entry = function;
    return WEIR_OK;
}
