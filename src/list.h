/** A doubly linked list whose nodes are members of the things that it lists. */
#ifndef WEIR_SRC_LIST_H
#define WEIR_SRC_LIST_H

#include <stddef.h>

/** A list's head, or a member's node. A zeroed node is in no list. */
typedef struct list {
    struct list *previous, *next;
} list;

#define CONTAINER_OF(pointer, type, member) ((type *)container_at(pointer, offsetof(type, member)))

/** A loop over `type *item`. Its body may remove `item`, and no other. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIST_EACH(type, item, head, member)                                                        \
    for (type *item = list_item(head, (head)->next, offsetof(type, member)), *item##_next = NULL;  \
         item && (item##_next = list_item(head, item->member.next, offsetof(type, member)), true); \
         item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

/** The first item, or NULL. */
#define LIST_FIRST(type, head, member) \
    ((type *)list_item(head, (head)->next, offsetof(type, member)))

static inline void *container_at(void *member, size_t offset) {
    return (char *)member - offset;
}

static inline void *list_item(const list *head, list *node, size_t offset) {
    return node == head ? NULL : container_at(node, offset);
}

static inline void list_init(list *head) {
    head->previous = head->next = head;
}

static inline bool list_is_empty(const list *head) {
    return head->next == head;
}

/** Takes a node out of its list, if it is in one. */
static inline void list_remove(list *node) {
    if (node->next) {
        node->previous->next = node->next;
        node->next->previous = node->previous;
        *node = (list){};
    }
}

/** Puts a node at the end of a list. It leaves the list that it was in. */
static inline void list_append(list *head, list *node) {
    list_remove(node);
    *node = (list){head->previous, head};
    head->previous->next = node;
    head->previous = node;
}

/** Moves all nodes of one list to the end of another. */
static inline void list_append_all(list *head, list *from) {
    if (!list_is_empty(from)) {
        from->next->previous = head->previous;
        head->previous->next = from->next;
        from->previous->next = head;
        head->previous = from->previous;
        list_init(from);
    }
}

/** Takes the first node out of a list, and gives its item. NULL if the list is empty. */
#define LIST_POP(type, head, member) ((type *)list_pop(head, offsetof(type, member)))

static inline void *list_pop(list *head, size_t offset) {
    list *node = head->next;
    if (node == head) {
        return NULL;
    }
    head->next = node->next;
    head->next->previous = head;
    *node = (list){};
    return container_at(node, offset);
}

#endif
