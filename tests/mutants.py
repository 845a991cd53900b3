"""Shows that the checking driver works: without any one wait or fence of the pool, a test fails.

Usage: mutants.py BUILD. It changes a copy of the sources, and links it with BUILD's test objects.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(sys.argv[1]).resolve()
TESTS = [
    "epochs",
    "ordering",
    "capture",
    "conformance",
    "containers",
    "memory",
    "costs",
    "lifetime",
]
TESTS += ["resources/host_visible", "ipc", "libraries", "shapes", "regions", "machines"]
TESTS += ["exporter_ends"]
TIMED_OUT = 124

# A file of the pool, some of its text, and what takes that text's place.
MUTANTS = [
    ("../order/fences.c", "TRY(weir_driver.event_record(f->event->handle, stream));", ""),
    ("../order/fences.c", "weir_driver.event_passed(f.event->handle)", "true"),
    (
        "../order/fences.c",
        "pass_if_complete(q, q->fences[0])",
        "(weir_fences_pass(q, q->fences[0].epoch), true)",
    ),
    ("../order/fences.c", "weir_driver.stream_wait_event(stream, event)", "WEIR_OK"),
    ("../order/events.c", "context != weir_driver.context_id(device)", "false"),
    ("../order/graph.c", "return watch->gone;", "return true;"),
    ("../ipc/board.c", "weir_driver.stream_wait_word(stream, address, ticket.value)", "WEIR_OK"),
    ("../ipc/board.c", "b->words->abandoned[word] = b->words->queued[word];", ""),
    ("../ipc/contact.c", "weir_board_abandon(c->board);", ""),
    (
        "../ipc/contact.c",
        "weir_board_abandon(c->board);",
        "weir_mappings_are_empty(&c->mappings), weir_board_abandon(c->board);",
    ),
    ("../ipc/server.c", "weir_board_drain(weir_board_own());", ""),
    ("backing/backing.c", "weir_loan_recall(u->handle);", ""),
    ("../ipc/import.c", "TRY(wait_for_users(r->ptr));", ""),
    ("../ipc/import.c", "is_pending ?", "false ?"),
    ("../ipc/import.c", "weir_driver.device_wait(i->device)", "WEIR_OK"),
    ("lane/events.c", "l->frees <= policy->first_frees", "false"),
    ("lane/events.c", "(is_eager && unfenced >= WORTH_AN_EVENT) ||", ""),
    ("lane/events.c", "weir_driver.stream_idle(stream)", "true"),
    ("lane/events.c", "next->epoch <= l->fences.passed &&", ""),
    ("lane/lane.c", "--block->pending.waits > 0", "false"),
    ("lane/lane.c", "block, block->pending.epoch", "block, 0"),
    ("region/captures.c", "TRY(weir_capture_point_advance(&l->last_call, r->stream, serves));", ""),
    ("region/captures.c", "if (!l->library)", "if (true)"),
    ("region/captures.c", "g->setup.host_visible && !r->library", "false"),
    ("region/lanes.c", "to, tier, to->epoch", "to, tier, 0"),
    ("region/lanes.c", "heap_epoch_before(h, block) <= l->fences.passed", "true"),
    ("region/lanes.c", "g->setup.host_visible && !library", "false"),
    ("region/lessons.c", "max_of(g->eager_frees, 4 * job)", "g->eager_frees"),
    ("region/take.c", "weir_fences_make_stream_wait(&donor->fences, waiter)", "WEIR_OK"),
    ("region/take.c", "part, l, tier, l->epoch", "part, l, tier, 0"),
    ("region/take.c", "fences_newest_epoch(&donor->fences)", "donor->epoch"),
    ("region/take.c", "part, l, tier, epoch", "part, l, tier, 0"),
    ("region/take.c", "l, tier, range->epoch", "l, tier, 0"),
    ("region/transfer.c", "weir_heap_part_until(range, passed)", "heap_range_of(range)"),
    ("region/waiting.c", "&& next->epoch <= l->fences.passed", ""),
    ("region/waiting.c", "weir_share_is_imported(item.share)", "false"),
    ("region/waiting.c", "pending->waits == 1 && pending->epoch", "pending->epoch"),
    ("region/waiting.c", "&& pending->epoch <= home->fences.passed", ""),
    ("region/waiting.c", "item.block, l, item.epoch", "item.block, l, 0"),
    ("region/waiting.c", "if (l->serves_cpu)", "if (false)"),
    ("region/waiting.c", "block, to, to->epoch", "block, to, 0"),
    ("allocate.c", "r->library ? NULL : &r->stream", "&r->stream"),
    ("destroy.c", "weir_region_has_graphs(g) ||", ""),
    ("exchange.c", "alias->last_use.count == 0", "true"),
    ("fast.c", "if (r->on_origin || r->library) {", "if (r->library) {"),
    ("fast.c", "last_use_at_home(at)", "0"),
    ("fast.c", "h && !l->serves_cpu", "h"),
    ("free.c", "is_covered ? WEIR_OK : wait_for_device(f)", "WEIR_OK"),
    ("free.c", "TRY(c ? add_wait(f, (wait){.graph = c}) : WEIR_OK);", ""),
    ("free.c", "TRY(own_graph ? add_wait(f, (wait){.graph = own_graph}) : WEIR_OK);", ""),
    ("free.c", "TRY(wait_for_use(f, use));", ""),
    ("free.c", "!weir_use_is_same_stream(use, now)", "false"),
    ("free.c", "home->serves_cpu ? add_wait(f, (wait){.lane = home}) : WEIR_OK", "WEIR_OK"),
    ("free.c", "l ? add_wait(f, (wait){.lane = l}) :", "l ? WEIR_OK :"),
    ("free.c", "(wait){.lane = l}) : wait_for_device(f)", "(wait){.lane = l}) : WEIR_OK"),
    ("free.c", "(!r->on_origin || r->library) &&", ""),
    ("free.c", "weir_share_revoke(w.share);", ""),
    ("free.c", "f->behind_home ? home->epoch : last_use_at_home(f->at)", "0"),
    ("free.c", "block, last_use_at_home(f->at)", "block, 0"),
    ("growth.c", "h, at->anchors[i]}, epoch, 1", "h, at->anchors[i]}, 0, 1"),
    ("libraries.c", "weir_driver.device_mark_passed(device, mark, patience_ns)", "true"),
    ("miss.c", "weir_lane_record(l, *m->stream);", ""),
    ("miss.c", "TRY(weir_pool_wait(p, g, EFFORT_DEVICES));", ""),
    ("resize.c", "!(g->setup.host_visible && size < at.block->size) &&", ""),
    ("resize.c", "range, h->epoch", "range, 0"),
    ("waits.c", "weir_driver.event_wait(found.events[i])", "WEIR_OK"),
    ("waits.c", "weir_driver.device_wait(__builtin_ctzll(devices))", "WEIR_OK"),
    ("waits.c", "devices = p->events.devices;", "devices = UINT64_C(1) << p->base.device;"),
]


def command_for(target):
    commands = subprocess.check_output(["ninja", "-C", BUILD, "-t", "commands", "-s", target])
    return shlex.split(commands.decode())


def with_output(command, output):
    at = command.index("-o") + 1
    return [*command[:at], str(output), *command[at + 1 :]]


def compile_mutant(name, old, new, folder):
    pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", old)))
    source = (ROOT / "resources/pool" / name).resolve()
    name = source.name
    text, count = re.subn(pattern, new, source.read_text())
    assert count == 1, f"{name} has {count} of: {old}"
    (folder / name).write_text(text)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    (entry,) = (e for e in entries if (BUILD / e["file"]).resolve() == source)
    flags = [f for f in shlex.split(entry["command"]) if f.startswith(("-I", "-D", "-std"))]
    output = folder / "mutant.o"
    subprocess.run(["cc", "-w", *flags, "-c", folder / name, "-o", output], cwd=BUILD, check=True)
    return output


def survives(mutant):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mutated = compile_mutant(*mutant, folder)
        for test in TESTS:
            # The mutant comes first, so its definitions are the ones that count.
            linker, *arguments = with_output(command_for("tests/" + test), folder / "test")
            link = [linker, mutated, "-Wl,--allow-multiple-definition", *arguments]
            subprocess.run(link, cwd=BUILD, check=True)
            # A test that hangs has shown nothing, so the first failed assertion ends it.
            command = ["env", "CMOCKA_TEST_ABORT=1", "timeout", "20", folder / "test"]
            if subprocess.run(command, capture_output=True).returncode not in (0, TIMED_OUT):
                return False
    return True


with ThreadPoolExecutor(2) as pool:
    assert survives(("fast.c", "TRIES = 64", "TRIES = 63")), "the tests fail without a mutant"
    survivors = [m for m, alive in zip(MUTANTS, pool.map(survives, MUTANTS), strict=True) if alive]
for survivor in survivors:
    print("no test notices:", survivor)
print(f"mutants: {len(MUTANTS) - len(survivors)} passed, {len(survivors)} failed")
sys.exit(bool(survivors))
