import os
import stat

from toolwitness.recorder.spool import Spool, SpoolKey, in_batches


def test_a_trickle_makes_few_files_which_are_sent_together_and_in_order():
    spool, lines = Spool("spool", SpoolKey("here"), 10**7), [b"%0999d" % number for number in range(300)]
    for line in lines:
        spool.add([line], merge=True)
    files = spool.files()
    assert len(files) == 5 and {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    batches = list(in_batches(files, 200_000))
    assert len(batches) == 2 and [line for batch in batches for each in batch.values() for line in each] == lines


def test_a_file_that_is_being_sent_or_was_delivered_is_not_merged():
    spool = Spool("spool", SpoolKey("here"), 1000)
    spool.add([b"delivered"], merge=True).unlink()
    spool.add([b"listed"], merge=True)
    spool.files()
    spool.add([b"new"], merge=True)
    assert [file.read_bytes() for file in spool.files()] == [b"listed", b"new"]


def test_room_comes_back_from_another_process_and_from_a_killed_writers_draft():
    spool = Spool("spool", SpoolKey("here"), 1000)
    file = spool.add([b"x" * 600])
    draft = file.rename(file.with_suffix(".partial"))
    assert not spool.add([b"x" * 600])
    os.utime(draft, (0, 0))
    spool.add([b"x" * 600]).unlink()
    assert spool.add([b"x" * 600]) and not draft.exists()
