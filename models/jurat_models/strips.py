"""Keeping the two indexes that a run is filtered by: strips of its marks, and its tags."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from sqlalchemy import Connection, bindparam, delete, select

from jurat import jsonio
from jurat.cost.meter import Reading
from jurat.scorecard import MARKS
from jurat_models.dialects import insert_many
from jurat_models.tables import strips, tags

# A record is the trial's status, its flags, and then each dimension's mark. One that has not run is blank.
HEAD = 2
BLANK = " "
SPLIT, OVERRIDDEN = 1, 2  # flags, added to "0"
TAG_BLOCK = 4096
_BLOCK_BYTES = 2**14
_LONGEST_TAG = 200
Entry = tuple[int, str, str, Reading]  # a trial's number, status, marks and reading

_TAKE = (
    delete(strips)
    .where(strips.c.run_id == bindparam("run"), strips.c.lane == bindparam("position"))
    .where(strips.c.block.in_(bindparam("blocks", expanding=True)))
    .returning(strips.c.block, strips.c.records)
)


def per_block(dimensions: int) -> int:
    return max(8, _BLOCK_BYTES // (HEAD + dimensions))


def tag_key(tag: str) -> str:
    return jsonio.clean(tag[:_LONGEST_TAG].replace("\0", "\ufffd"))  # type: ignore[no-any-return]


def add(db: Connection, run_id: int, lane: int, entries: Sequence[Entry]) -> None:
    if not entries:
        return
    dimensions = len(entries[0][2]) - 1
    size, width = per_block(dimensions), HEAD + dimensions
    wanted = sorted({entry[0] // size for entry in entries})
    stored = dict(db.execute(_TAKE, {"run": run_id, "position": lane, "blocks": wanted}).all())
    blocks = {block: bytearray(stored.get(block, "").ljust(size * width, BLANK).encode()) for block in wanted}
    for number, status, marks, reading in entries:
        block, place = divmod(number, size)
        flags = _flags(reading) if reading.ballots or reading.overridden else 0
        blocks[block][place * width : (place + 1) * width] = f"{MARKS[status]}{flags}{marks[1:]}".encode()
    insert_many(db, strips, [(run_id, lane, block, each.decode().rstrip(BLANK)) for block, each in blocks.items()])
    _add_tags(db, run_id, ((number, tag) for number, _, _, reading in entries for tag in reading.tags or ()))


def _flags(reading: Reading) -> int:
    split = any({"PASS", "FAIL"} <= {status for _, status in each.votes} for each in reading.ballots)
    return SPLIT * split + OVERRIDDEN * reading.overridden


def _add_tags(db: Connection, run_id: int, tagged: Iterable[tuple[int, str]]) -> None:
    """A tag is the case's, so what one target has written another finds there."""
    written: defaultdict[tuple[int, str], int] = defaultdict(int)
    for number, tag in tagged:
        written[number // TAG_BLOCK, tag] |= 1 << number % TAG_BLOCK
    blocks: defaultdict[int, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
    for (block, tag), bits in written.items():
        blocks[block][tag_key(tag)] |= bits
    for block, members in blocks.items():
        names, ours = iter(members), (tags.c.run_id == run_id, tags.c.block == block)
        while batch := list(islice(names, 500)):
            found = db.execute(select(tags.c.tag, tags.c.members).where(*ours, tags.c.tag.in_(batch)))
            had = {tag: unpacked(text) for tag, text in found}
            news = {tag: bits for tag in batch if (bits := members[tag] | had.get(tag, 0)) != had.get(tag)}
            if outdated := list(news.keys() & had.keys()):
                db.execute(delete(tags).where(*ours, tags.c.tag.in_(outdated)))
            if news:
                insert_many(db, tags, [(run_id, tag, block, _packed(bits)) for tag, bits in news.items()])


def _packed(bits: int) -> str:
    """Without the zeros at either end, since many a tag has one case."""
    shift = (bits & -bits).bit_length() - 1
    return f"{shift} {bits >> shift:x}"


def unpacked(members: str) -> int:
    shift, bits = members.split()
    return int(bits, 16) << int(shift)
