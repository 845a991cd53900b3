/* The checking driver's streams, events, gates and graphs. */
#include <stdlib.h>
#include <string.h>

#include "tests/rig/checking.h"

enum { HANDLES = 1024, GATES = 256, BRANCHES = 8, WATCHES = 8, WORD_WRITES = 256, MARKS = 64 };

typedef struct timeline {
    vector_clock clock;
    int device;
    bool in_use;
} timeline;

struct rig_gate {
    int timeline;
    uint64_t tick; /* The first step that it holds, or 0 once it is open. */
    bool ajar;
};

/* Only accesses are nodes. Its parents are the last nodes of the branches that it follows. */
struct CUgraphNode_st {
    driver_node older; /* In its graph's list. */
    driver_node parents[BRANCHES];
    size_t count;
};

typedef struct graph_step {
    int branch;
    int follows; /* Another branch, or -1 for an access. */
    access what;
} graph_step;

struct rig_graph {
    rig_graph *next;
    uint64_t id;
    graph_step *steps;
    size_t count;
    int branches, watch_count;
    driver_node nodes;
    struct CUgraphNode_st next_nodes[BRANCHES]; /* Each branch's, with its parents so far. */
    struct {
        void (*gone)(void *);
        void *argument;
    } watches[WATCHES];
    vector_clock launches;
    bool destroyed;
};

struct CUstream_st {
    uint64_t id; /* 0 while the handle is not in use. */
    int timeline;
    bool blocking;
    rig_graph *capture;
    int branch;
};

struct CUevent_st {
    driver_event next;
    vector_clock clock;
    int device;
    bool dead;
};

vector_clock checking_seen;

static timeline timelines[TIMELINES];
static int timeline_count;
static struct CUstream_st handles[HANDLES], legacy[CHECKING_DEVICES];
static thread_local struct CUstream_st per_thread[CHECKING_DEVICES];
static uint64_t next_id = 1, first_live_id[CHECKING_DEVICES];
static rig_gate gates[GATES];
static int gate_count, blocking_captures;
static driver_event events;
static rig_graph *graphs;
static size_t fences, queries, device_waits;
static vector_clock marks[MARKS];
static uint64_t last_mark;

/* The host sees a word change only once it has seen the stream get there. */
static struct word_write {
    uintptr_t address; /* 0 if unused. */
    uint32_t value;
    vector_clock clock;
} word_writes[WORD_WRITES];

static void join(vector_clock *into, const vector_clock *other) {
    for (int i = 0; i < timeline_count; i++) {
        into->ticks[i] = other->ticks[i] > into->ticks[i] ? other->ticks[i] : into->ticks[i];
    }
}

static bool holds(const rig_gate *gate, const vector_clock *clock) {
    return gate->tick && clock->ticks[gate->timeline] >= gate->tick;
}

static bool is_stalled(const vector_clock *clock) {
    for (int i = 0; i < gate_count; i++) {
        if (holds(&gates[i], clock)) {
            return true;
        }
    }
    return false;
}

static void end_graphs(void) {
    for (rig_graph **link = &graphs; *link;) {
        rig_graph *graph = *link;
        if (!graph->destroyed || is_stalled(&graph->launches)) {
            link = &graph->next;
            continue;
        }
        join(&checking_seen, &graph->launches);
        for (int i = 0; i < graph->watch_count; i++) {
            graph->watches[i].gone(graph->watches[i].argument);
        }
        *link = graph->next;
        for (driver_node node = graph->nodes, older = NULL; node; node = older) {
            older = node->older;
            checking_release(node);
        }
        checking_release(graph->steps);
        checking_release(graph);
    }
}

static bool has_seen(const vector_clock *clock) {
    for (int i = 0; i < timeline_count; i++) {
        if (clock->ticks[i] > checking_seen.ticks[i]) {
            return false;
        }
    }
    return true;
}

static void show_words(void) {
    for (struct word_write *w = word_writes; w < word_writes + WORD_WRITES; w++) {
        if (w->address && has_seen(&w->clock)) {
            *(_Atomic uint32_t *)w->address = w->value;
            w->address = 0;
        }
    }
}

static void host_waits(const vector_clock *clock, bool opens_gates) {
    for (int i = 0; i < gate_count; i++) {
        if (holds(&gates[i], clock)) {
            if (!gates[i].ajar && !opens_gates) {
                checking_fault("the host waited for a stalled stream");
            }
            gates[i].tick = 0;
        }
    }
    join(&checking_seen, clock);
    show_words();
    end_graphs();
}

void checking_wait_for_device(int device, bool opens_gates) {
    for (int i = 0; i < timeline_count; i++) {
        if (timelines[i].device == device && timelines[i].clock.ticks[i] > checking_seen.ticks[i]) {
            host_waits(&timelines[i].clock, opens_gates);
        }
    }
}

/* A timeline is used again once its work is known to be over. Its ticks go on rising. */
static int open_timeline(int device) {
    int found = 0;
    while (found < timeline_count &&
           (timelines[found].in_use ||
            timelines[found].clock.ticks[found] > checking_seen.ticks[found])) {
        found++;
    }
    for (int i = 0; found == TIMELINES && i < TIMELINES; i++) {
        if (!timelines[i].in_use && !is_stalled(&timelines[i].clock)) {
            checking_seen.ticks[i] = timelines[i].clock.ticks[i]; /* Out of room: forgive one. */
            found = i;
        }
    }
    if (found == TIMELINES) {
        abort();
    }
    timeline_count += found == timeline_count;
    timelines[found] = (timeline){.device = device, .in_use = true};
    timelines[found].clock.ticks[found] = checking_seen.ticks[found];
    return found;
}

static weir_stream resolve(weir_stream handle) {
    weir_stream s = handle;
    if (stream_is_default(handle) || !handle->id) {
        if (!stream_is_default(handle)) {
            checking_fault("a destroyed stream's handle was used");
        }
        s = &(handle == WEIR_STREAM_PER_THREAD ? per_thread : legacy)[checking_device];
        if (!s->id || s->id < first_live_id[checking_device]) {
            *s = (struct CUstream_st){.id = next_id++, .timeline = open_timeline(checking_device)};
        }
    }
    return s;
}

static timeline *timeline_of(weir_stream s) {
    return &timelines[s->timeline];
}

static rig_graph *capture_of(weir_stream s) {
    if (!s->capture) {
        abort();
    }
    return s->capture;
}

static bool is_shut_out(weir_stream s) {
    return blocking_captures > 0 && s == &legacy[timeline_of(s)->device];
}

static weir_stream resolve_outside_capture(weir_stream handle, const char *what) {
    weir_stream s = resolve(handle);
    if (s->capture || is_shut_out(s)) {
        checking_fault("%s invalidated a capture", what);
    }
    return s;
}

static actor step_on(int index) {
    timelines[index].clock.ticks[index]++;
    return (actor){&timelines[index].clock, index, timelines[index].device};
}

bool checking_step(weir_stream stream, actor *who) {
    weir_stream s = resolve(stream);
    *who = step_on(s->timeline);
    return !s->capture;
}

/* The driver's side. */

static weir_status identify(weir_stream stream, stream_identity *identity) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    weir_stream s = resolve(stream);
    *identity = s->capture
                    ? (stream_identity){s->capture->id, STREAM_CAPTURING}
                    : (stream_identity){s->id, is_shut_out(s) ? STREAM_UNUSABLE : STREAM_PLAIN};
    return WEIR_OK;
}

static weir_status stream_device(weir_stream stream, int *device) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *device = timeline_of(resolve(stream))->device;
    return WEIR_OK;
}

/* The lowest handle, so that a new stream gets the one just destroyed. */
static weir_stream make_stream(int device, bool blocking) {
    weir_stream s = handles;
    while (s->id) {
        if (++s == handles + HANDLES) {
            abort();
        }
    }
    *s = (struct CUstream_st){
        .id = next_id++, .timeline = open_timeline(device), .blocking = blocking};
    return s;
}

static weir_status stream_create(int device, weir_stream *stream) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *stream = make_stream(device, false);
    return WEIR_OK;
}

static weir_status stream_destroy(weir_stream stream) {
    LOCKED;
    weir_stream s = resolve(stream);
    timeline_of(s)->in_use = false;
    s->id = 0;
    return WEIR_OK;
}

static weir_status stream_wait(weir_stream stream) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    host_waits(&timeline_of(resolve_outside_capture(stream, "a stream wait"))->clock, false);
    return WEIR_OK;
}

static bool stream_idle(weir_stream stream) {
    LOCKED;
    queries++;
    const vector_clock *clock =
        &timeline_of(resolve_outside_capture(stream, "a stream query"))->clock;
    if (checking_driver_call_fails() || is_stalled(clock)) {
        return false;
    }
    join(&checking_seen, clock);
    return true;
}

static weir_status device_wait(int device) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    checking_wait_for_device(device, false);
    device_waits++;
    return WEIR_OK;
}

static weir_status device_mark(int device, uint64_t *mark) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *mark = ++last_mark;
    vector_clock *clock = memset(&marks[*mark % MARKS], 0, sizeof *marks);
    for (int i = 0; i < timeline_count; i++) {
        if (timelines[i].device == device) {
            join(clock, &timelines[i].clock);
        }
    }
    device_waits++;
    return WEIR_OK;
}

/* A gate that is ajar outlasts a brief wait, and one that is shut outlasts any. */
static bool device_mark_passed(int device, uint64_t mark, uint64_t patience_ns) {
    enum { AJAR_NS = 30000000 };
    (void)device;
    LOCKED;
    const vector_clock *clock = &marks[mark % MARKS];
    for (int i = 0; i < gate_count; i++) {
        if (holds(&gates[i], clock) && (!gates[i].ajar || patience_ns < AJAR_NS)) {
            return false;
        }
    }
    host_waits(clock, false);
    return true;
}

static weir_status stream_write_word(weir_stream stream, uintptr_t address, uint32_t value) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    struct word_write *w = word_writes;
    while (w->address) {
        if (++w == word_writes + WORD_WRITES) {
            abort();
        }
    }
    weir_stream s = resolve_outside_capture(stream, "a write of a word");
    *w = (struct word_write){address, value, *step_on(s->timeline).clock};
    return WEIR_OK;
}

static weir_status stream_wait_word(weir_stream stream, uintptr_t address, uint32_t value) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    weir_stream s = resolve_outside_capture(stream, "a wait for a word");
    for (const struct word_write *w = word_writes; w < word_writes + WORD_WRITES; w++) {
        if (w->address == address && w->value == value) {
            join(&timeline_of(s)->clock, &w->clock);
        }
    }
    step_on(s->timeline);
    return WEIR_OK;
}

static weir_status event_create(int device, driver_event *event) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *event = checking_resize(NULL, sizeof **event);
    **event = (struct CUevent_st){.next = events, .device = device};
    events = *event;
    checking_objects++;
    return WEIR_OK;
}

static vector_clock *clock_of(driver_event event) {
    if (event->dead) {
        checking_fault("an event from before a reset was used");
    }
    return &event->clock;
}

static void event_destroy(driver_event event) {
    LOCKED;
    clock_of(event);
    driver_event *link = &events;
    while (*link != event) {
        link = &(*link)->next;
    }
    *link = event->next;
    checking_release(event);
    checking_objects--;
}

static weir_status event_record(driver_event event, weir_stream stream) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    const timeline *t = timeline_of(resolve_outside_capture(stream, "an event"));
    if (t->device != event->device) {
        checking_fault("an event was recorded on another device's stream");
    }
    memcpy(clock_of(event), &t->clock, (size_t)timeline_count * sizeof *t->clock.ticks);
    fences++;
    return WEIR_OK;
}

static weir_status stream_wait_event(weir_stream stream, driver_event event) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    weir_stream s = resolve_outside_capture(stream, "a wait for an event");
    join(&timeline_of(s)->clock, clock_of(event));
    step_on(s->timeline);
    return WEIR_OK;
}

static bool event_passed(driver_event event) {
    LOCKED;
    if (checking_driver_call_fails() || is_stalled(clock_of(event))) {
        return false;
    }
    join(&checking_seen, &event->clock);
    return true;
}

static weir_status event_wait(driver_event event) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    host_waits(clock_of(event), false);
    return WEIR_OK;
}

static weir_status capture_watch(weir_stream stream, void (*gone)(void *), void *argument) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    rig_graph *graph = capture_of(resolve(stream));
    graph->watches[graph->watch_count].gone = gone;
    graph->watches[graph->watch_count++].argument = argument;
    return WEIR_OK;
}

static weir_status capture_tips(weir_stream stream, const driver_node **nodes, size_t *count) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    weir_stream s = resolve(stream);
    *nodes = capture_of(s)->next_nodes[s->branch].parents;
    *count = capture_of(s)->next_nodes[s->branch].count;
    return WEIR_OK;
}

static weir_status node_parents(driver_node node, driver_node *parents, size_t *count) {
    FALLIBLE(WEIR_DRIVER_ERROR);
    *count = node->count;
    for (size_t i = 0; parents && i < node->count; i++) {
        parents[i] = node->parents[i];
    }
    return WEIR_OK;
}

void checking_fill_streams(driver_table *table) {
    table->identify = identify;
    table->stream_device = stream_device;
    table->stream_create = stream_create;
    table->stream_destroy = stream_destroy;
    table->stream_wait = stream_wait;
    table->stream_idle = stream_idle;
    table->stream_wait_event = stream_wait_event;
    table->device_wait = device_wait;
    table->device_mark = device_mark;
    table->device_mark_passed = device_mark_passed;
    table->stream_write_word = stream_write_word;
    table->stream_wait_word = stream_wait_word;
    table->capture_watch = capture_watch;
    table->capture_tips = capture_tips;
    table->node_parents = node_parents;
    table->event_create = event_create;
    table->event_destroy = event_destroy;
    table->event_record = event_record;
    table->event_passed = event_passed;
    table->event_wait = event_wait;
}

/* Graphs stay, never to end: CUDA calls no destructor at a reset. */
void checking_reset_streams(int device) {
    first_live_id[device] = next_id;
    for (weir_stream s = handles; s < handles + HANDLES; s++) {
        s->id = s->id && timeline_of(s)->device == device ? 0 : s->id;
    }
    for (int i = 0; i < timeline_count; i++) {
        timelines[i].in_use = timelines[i].in_use && timelines[i].device != device;
    }
    for (driver_event event = events; event; event = event->next) {
        checking_objects -= event->device == device && !event->dead;
        event->dead = event->dead || event->device == device;
    }
}

/* The test's side. */

weir_stream rig_stream(void) {
    LOCKED;
    return make_stream(checking_device, false);
}

weir_stream rig_blocking_stream(void) {
    LOCKED;
    return make_stream(checking_device, true);
}

void rig_stream_destroy(weir_stream stream) {
    stream_destroy(stream);
}

static void add_parent(driver_node node, driver_node parent) {
    size_t i = 0;
    while (i < node->count && node->parents[i] != parent) {
        i++;
    }
    if (i == BRANCHES) {
        abort();
    }
    node->parents[i] = parent;
    node->count += i == node->count;
}

static void add_step(rig_graph *graph, graph_step step) {
    graph->steps = checking_resize(graph->steps, (graph->count + 1) * sizeof step);
    graph->steps[graph->count++] = step;
    driver_node next = &graph->next_nodes[step.branch];
    if (step.follows >= 0) {
        const struct CUgraphNode_st *ahead = &graph->next_nodes[step.follows];
        for (size_t i = 0; i < ahead->count; i++) {
            add_parent(next, ahead->parents[i]);
        }
        return;
    }
    next->older = graph->nodes;
    graph->nodes = memcpy(checking_resize(NULL, sizeof *next), next, sizeof *next);
    *next = (struct CUgraphNode_st){.parents = {graph->nodes}, .count = 1};
}

void rig_follow(weir_stream follower, weir_stream leader) {
    LOCKED;
    weir_stream s = resolve(follower);
    weir_stream ahead = resolve(leader);
    if (!ahead->capture) {
        join(&timeline_of(s)->clock, &timeline_of(ahead)->clock);
        step_on(s->timeline);
        return;
    }
    if (!s->capture) {
        s->capture = ahead->capture;
        s->branch = s->capture->branches++;
    }
    add_step(s->capture, (graph_step){.branch = s->branch, .follows = ahead->branch});
}

static rig_gate *add_gate(weir_stream stream, bool ajar) {
    LOCKED;
    rig_gate *gate = gates;
    while (gate->tick) {
        if (++gate == gates + GATES) {
            abort();
        }
    }
    gate_count += gate == gates + gate_count;
    actor who = step_on(resolve(stream)->timeline);
    *gate =
        (rig_gate){.timeline = who.timeline, .tick = who.clock->ticks[who.timeline], .ajar = ajar};
    return gate;
}

rig_gate *rig_stall(weir_stream stream) {
    return add_gate(stream, false);
}

rig_gate *rig_delay(weir_stream stream) {
    return add_gate(stream, true);
}

void rig_leave_ajar(rig_gate *gate) {
    LOCKED;
    gate->ajar = true;
}

void rig_open(rig_gate *gate) {
    LOCKED;
    gate->tick = 0;
    end_graphs();
}

static void queue(weir_stream stream, access what) {
    LOCKED;
    weir_stream s = resolve(stream);
    if (s->capture) {
        add_step(s->capture, (graph_step){s->branch, -1, what});
    } else {
        checking_access(step_on(s->timeline), what);
    }
}

void rig_write(weir_stream stream, void *ptr, size_t bytes, uint8_t value) {
    queue(stream, (access){(uintptr_t)ptr, bytes, ACCESS_WRITE, value});
}

void rig_expect(weir_stream stream, const void *ptr, size_t bytes, uint8_t value) {
    queue(stream, (access){(uintptr_t)ptr, bytes, ACCESS_EXPECT, value});
}

void rig_callback(weir_stream stream, void (*function)(void *), void *argument) {
    stream_wait(stream);
    checking_in_callback = true;
    function(argument);
    checking_in_callback = false;
}

void rig_capture_begin(weir_stream stream, rig_capture_mode mode) {
    (void)mode; /* The table's calls are safe in every mode. The GPU rig holds CUDA to that. */
    LOCKED;
    weir_stream s = resolve(stream);
    s->capture = checking_resize(NULL, sizeof *s->capture);
    *s->capture = (rig_graph){.next = graphs, .id = next_id++, .branches = 1};
    graphs = s->capture;
    s->branch = 0;
    blocking_captures += s->blocking;
}

rig_graph *rig_capture_end(weir_stream stream) {
    LOCKED;
    weir_stream s = resolve(stream);
    rig_graph *graph = capture_of(s);
    s->capture = NULL;
    blocking_captures -= s->blocking;
    for (weir_stream other = handles; graph->branches > 1 && other < handles + HANDLES; other++) {
        other->capture = other->capture == graph ? NULL : other->capture;
    }
    return graph;
}

void rig_launch(rig_graph *graph, weir_stream stream) {
    LOCKED;
    int branches[BRANCHES] = {resolve(stream)->timeline};
    timeline *origin = &timelines[branches[0]];
    join(&origin->clock, &graph->launches); /* Launches of one graph run one after another. */
    for (int i = 1; i < graph->branches; i++) {
        branches[i] = open_timeline(origin->device);
    }
    for (const graph_step *step = graph->steps; step && step < graph->steps + graph->count;
         step++) {
        if (step->follows < 0) {
            checking_access(step_on(branches[step->branch]), step->what);
        } else {
            join(&timelines[branches[step->branch]].clock,
                 &timelines[branches[step->follows]].clock);
        }
    }
    for (int i = 1; i < graph->branches; i++) {
        timelines[branches[i]].in_use = false;
    }
    join(&graph->launches, step_on(branches[0]).clock);
}

void rig_graph_destroy(rig_graph *graph) {
    LOCKED;
    graph->destroyed = true;
    end_graphs();
}

void rig_await_graph_ends(void) {
}

size_t rig_queries(void) {
    LOCKED;
    return queries;
}

size_t rig_fences(void) {
    LOCKED;
    return fences;
}

size_t rig_device_waits(void) {
    LOCKED;
    return device_waits;
}
