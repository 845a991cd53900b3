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
TESTS = ["ordering", "capture", "conformance", "containers", "memory", "costs", "lifetime"]
TESTS += ["resources/host_visible", "ipc", "libraries"]
TIMED_OUT = 124

# A file of the pool, some of its text, and what takes that text's place.
MUTANTS = [
    ("fences.c", "weir_driver.event_record(l->newer.event->handle, stream)", "WEIR_OK"),
    ("fences.c", "weir_driver.event_passed(l->newer.event->handle)", "true"),
    ("fences.c", "weir_driver.event_passed(l->older.event->handle)", "true"),
    ("fences.c", "weir_driver.event_wait(event)", "WEIR_OK"),
    ("fences.c", "weir_driver.device_wait(__builtin_ctzll(devices))", "WEIR_OK"),
    ("fences.c", "devices = p->devices;", "devices = UINT64_C(1) << p->base.device;"),
    ("fences.c", "l->frees <= l->patience ||", ""),
    ("gather.c", "weir_driver.stream_wait_event(*s->waiter, from->newer.event->handle)", "WEIR_OK"),
    ("gather.c", "s->waiter ? to->heap.epoch : 0", "0"),
    ("gather.c", "s->waiter ? from->newer.epoch : from->passed", "from->heap.epoch"),
    ("miss.c", "weir_lane_fence(p->entered, *stream);", ""),
    ("miss.c", "TRY(weir_pool_settle(p, EFFORT_DEVICES));", ""),
    ("fast.c", "range, l->heap.epoch", "range, 0"),
    ("shrink.c", "range, l->passed, anchors", "range, UINT64_MAX, anchors"),
    ("lanes.c", "to == p->limbo ? to->heap.epoch : 0", "0"),
    ("slow.c", "to == p->commons ? 0 : to->heap.epoch", "0"),
    ("slow.c", "if (!uses && who.mode", "if (who.mode"),
    ("slow.c", "lane_rests_blocks(p, to) && to->kind == LANE_STREAM", "false"),
    ("slow.c", "pool_home(p, r->stream_id)", "p->commons"),
    ("slow.c", "&& from->id == lane_id(who.id, r->library)", ""),
    ("fast.c", "r->on_origin ||", ""),
    ("deferred.c", "made->home = r->stream_id;", ""),
    ("deferred.c", "(h->share && weir_share_is_imported(h->share))", "false"),
    ("deferred.c", "weir_share_revoke(d->holds[i].share);", ""),
    ("../ipc/board.c", "weir_driver.stream_wait_word(stream, address, ticket.value)", "WEIR_OK"),
    ("../ipc/import.c", "opened.pending ?", "false ?"),
    ("../ipc/import.c", "weir_driver.device_wait(i->device)", "WEIR_OK"),
    ("slow.c", "!p->red_zone && !lane_rests_blocks(p, from)", "!p->red_zone"),
    ("resting.c", "weir_driver.stream_idle(stream)", "true"),
    ("resting.c", "&& l->resting->tenant.bytes <= l->passed", ""),
    ("resting.c", "p->limbo->heap.epoch", "0"),
    ("resize.c", "&& !tail_must_rest", ""),
    ("slow.c", "&& !from->capture && !leaves_busy_lane", "&& !leaves_busy_lane"),
    ("deferred.c", "weir_driver.event_record(event->handle, stream)", "WEIR_OK"),
    ("deferred.c", "!weir_driver.event_passed(h->event->handle)", "false"),
    ("deferred.c", "weir_driver.event_wait(event)", "WEIR_DRIVER_ERROR"),
    ("deferred.c", "!h->capture->gone", "false"),
    ("deferred.c", "c != from->capture", "false"),
    ("deferred.c", "d->unfenced = true; return WEIR_OK;", "return WEIR_OK;"),
    ("deferred.c", "!weir_use_is_same_stream(use, now)", "false"),
    ("deferred.c", "hold_capture(d, weir_capture_find(p, use->identity.id));", ""),
    ("capture.c", "c && c->gone && !l->visitors", "c && !l->visitors"),
    ("capture.c", "TRY(weir_capture_point_advance(&l->last_call, r->stream, owns));", ""),
    ("slow.c", "r->on_origin || r->order == ORDER_SYNC ?", "r->on_origin ?"),
    ("slow.c", "&& !leaves_busy_lane", ""),
    ("fast.c", "|| !block_came_idle(other, block)", ""),
    ("fences.c", "if (l->library) { return;", "if (false) { return;"),
    ("slow.c", "r->library ? NULL : &r->stream", "&r->stream"),
    ("slow.c", "if (d && r->library)", "if (false)"),
    ("lanes.c", "l->kind == LANE_CAPTURE && !l->library", "l->kind == LANE_CAPTURE"),
    ("libraries.c", "weir_driver.device_mark_passed(device, mark, patience_ns)", "true"),
    ("resize.c", "end, l->heap.epoch", "end, 0"),
    (
        "resize.c",
        "weir_deferred_create(p, r, who,",
        "weir_deferred_create(p, &(request){.order = ORDER_SYNC}, who,",
    ),
    ("destroy.c", "TRY(weir_pool_wait_for_devices(p));", ""),
    ("destroy.c", "has_graphs(p) ||", ""),
    ("enter.c", "p->contexts[device] != weir_driver.context_id(device)", "false"),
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
            ran = subprocess.run(["timeout", "20", folder / "test"], capture_output=True)
            # A test that hangs has shown nothing, unless a case had failed before.
            if ran.returncode not in (0, TIMED_OUT) or b"[  FAILED  ]" in ran.stdout:
                return False
    return True


with ThreadPoolExecutor(2) as pool:
    assert survives(("fast.c", "TRIES = 64", "TRIES = 63")), "the tests fail without a mutant"
    survivors = [m for m, alive in zip(MUTANTS, pool.map(survives, MUTANTS), strict=True) if alive]
for survivor in survivors:
    print("no test notices:", survivor)
print(f"mutants: {len(MUTANTS) - len(survivors)} passed, {len(survivors)} failed")
sys.exit(bool(survivors))
