"""The TFRecord adapter, against TensorFlow itself and against damage."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mindflay
from mindflay import DataError, Epochs
from mindflay.compute import limits
from mindflay.io.formats import tfrecord_examples, tfrecord_framing
from mindflay.io.formats.tfrecord_framing import write_records

FIELDS = {
    "eeg": np.random.default_rng(0).standard_normal((40, 3), np.float32),
    "envelope": np.random.default_rng(1).standard_normal((40, 1), np.float32),
    "frame": np.arange(100, 140)[:, None],
}
EXPECTED = np.concatenate(list(FIELDS.values()), axis=1).T


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("records")


def frames(names=("eeg", "envelope")):
    """Records whose fields come in varying order."""
    orders = np.random.default_rng(2).permuted(np.tile(names, (40, 1)), axis=1)
    return [tfrecord_examples.encode({name: FIELDS[name][i] for name in order}) for i, order in enumerate(orders)]


def written(path, payloads):
    write_records(payloads, path)
    return path


def labelled():
    trials = [np.random.default_rng(n).standard_normal((2, n), np.float32) for n in (9, 7, 9)]
    return Epochs.from_arrays(
        trials, ["b", "é", "b"], sfreq=50, first_time=-0.1, channels=["Cz", "Pz"], metadata={"rt": [0.3, 0.4, 0.5]}
    )


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_we_read_what_tensorflow_writes(tf, tmp_path, compression):
    with tf.io.TFRecordWriter(str(tmp_path / "a.tfrecords"), compression) as writer:
        for i in range(40):
            example = tf.train.Example()
            example.features.feature["frame"].int64_list.value.extend(FIELDS["frame"][i])
            example.features.feature["word"].bytes_list.value.append(b"x" * (i % 3))
            for name in ("eeg", "envelope"):
                example.features.feature[name].float_list.value.extend(FIELDS[name][i])
            writer.write(example.SerializeToString())
    epochs = mindflay.read(tmp_path / "a.tfrecords")
    np.testing.assert_array_equal(epochs.data[0], EXPECTED)
    assert epochs.channels.types == ("eeg", "eeg", "eeg", "envelope", "frame")
    assert epochs.sfreq is None


def test_tensorflow_reads_what_we_write(tf, tmp_path):
    epochs = labelled()
    mindflay.write(epochs, tmp_path / "trials.tfrecords.gz")
    spec = {"data": tf.io.FixedLenFeature([2, 9], tf.float32), "label": tf.io.FixedLenFeature([], tf.string)}
    (batch,) = tf.data.TFRecordDataset(str(tmp_path / "trials.tfrecords.gz"), "GZIP").batch(9)
    parsed = tf.io.parse_example(batch, spec | {"label_index": tf.io.FixedLenFeature([], tf.int64)})
    np.testing.assert_array_equal(parsed["data"], epochs.data)
    assert [label.decode() for label in parsed["label"].numpy()] == ["b", "é", "b"]
    assert parsed["label_index"].numpy().tolist() == [0, 1, 0]

    mindflay.write(Epochs.from_arrays(EXPECTED[None], types=["eeg"] * 3 + ["a", "b"]), tmp_path / "frames.tfrecords")
    (batch,) = tf.data.TFRecordDataset(str(tmp_path / "frames.tfrecords")).batch(99)
    parsed = tf.io.parse_example(batch, {"eeg": tf.io.FixedLenFeature([3], tf.float32)})
    np.testing.assert_array_equal(parsed["eeg"], FIELDS["eeg"])


@pytest.mark.parametrize(
    "epochs", [labelled(), Epochs.from_arrays(np.float32(EXPECTED[None]), sfreq=64, types=list("abaca"))]
)
def test_round_trip(tmp_path, epochs):
    again = mindflay.read(*mindflay.write(epochs, tmp_path / "a.tfrecords"))
    np.testing.assert_array_equal(again.data, epochs.data)
    np.testing.assert_array_equal(again.times, epochs.times)
    assert (again.channels.names, again.channels.types) == (epochs.channels.names, epochs.channels.types)
    assert again.trials.to_dict() == epochs.trials.assign(file="a.tfrecords").to_dict()
    assert again.metadata.to_dict() == epochs.metadata.to_dict()


@pytest.mark.parametrize("names", [("eeg", "envelope"), tuple(FIELDS)])
def test_fields_in_any_order_and_without_tensorflow(tmp_path, names):
    path = written(tmp_path / "a.tfrecords", frames(names))
    np.testing.assert_array_equal(mindflay.read(path).data[0], EXPECTED[: len(names) + 2])
    script = f"import mindflay, sys; mindflay.read({str(path)!r}); assert 'tensorflow' not in sys.modules"
    assert len(names) == 2 or subprocess.run([sys.executable, "-c", script]).returncode == 0


@given(bit=st.integers(0, 40 * (len(frames()[0]) + 16) * 8 - 1))
def test_any_flipped_bit_or_cut_names_the_file_and_record(folder, bit):
    path = written(folder / "flipped.tfrecords", frames())
    content, size = bytearray(path.read_bytes()), len(frames()[0]) + 16
    content[bit // 8] ^= 1 << bit % 8
    for damaged in (content, content[: bit // 8]) if bit // 8 % size else (content,):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=rf"flipped.tfrecords: .* record {bit // 8 // size + 1}\b"):
            mindflay.read(path)


@given(place=st.integers(0, len(frames()[0]) - 1), junk=st.binary(max_size=6), record=st.integers(0, 39))
def test_fuzzed_payloads_are_refused_or_leave_other_records_alone(folder, place, junk, record):
    payloads = frames()
    payloads[record] = payloads[record][:place] + junk + payloads[record][place + len(junk) :]
    try:
        data = mindflay.read(written(folder / "fuzzed.tfrecords", payloads)).data[0]
    except DataError as error:
        assert "record" in str(error).removeprefix(str(folder / "fuzzed.tfrecords"))
    else:
        np.testing.assert_array_equal(np.delete(data, record, 1), np.delete(EXPECTED[:4], record, 1))


@given(cut=st.integers(1, 600))
def test_a_cut_gzip_file_is_refused(folder, cut):
    path = written(folder / "cut.tfrecords.gz", frames())
    path.write_bytes(path.read_bytes()[:-cut])
    with pytest.raises(DataError, match=r"record \d+"):
        mindflay.read(path)


def test_our_own_file_cut_between_records_is_refused(tmp_path):
    (path,) = mindflay.write(labelled(), tmp_path / "a.tfrecords")
    with pytest.raises(DataError, match="has 2 records, but was written with 3"):
        mindflay.read(written(path, tfrecord_framing.read_records(path)[:2]))


def test_trials_keep_their_labels_when_shuffled_or_selected(tmp_path):
    epochs = labelled()
    (path,) = mindflay.write(epochs, tmp_path / "a.tfrecords")
    records = tfrecord_framing.read_records(path)
    for order, rows in [((0, 2, 1), [0, 1, 2]), ((1, 2, 0), [0, 1, 2]), ((2, 1), [2, 1])]:
        again = mindflay.read(written(path, [records[i] for i in order]))
        np.testing.assert_array_equal(again.data, epochs.data[rows])
        assert again.trials["event"].tolist() == epochs.trials["event"][rows].tolist()
    with pytest.raises(DataError, match="trials repeat"):
        mindflay.read(written(path, [records[i] for i in (0, 1, 1)]))


def test_other_encodings_of_the_message(tf, tmp_path):
    unpacked = b"\n\x13\n\x11\n\x01x\x12\x0c\x12\n\r\0\0\x80?\r\0\0\0@"
    assert tf.train.Example.FromString(unpacked).features.feature["x"].float_list.value == [1, 2]
    assert mindflay.read(written(tmp_path / "a.tfrecords", [unpacked] * 2)).data.tolist() == [[[1, 1], [2, 2]]]
    sequence = tf.train.SequenceExample.FromString(unpacked)
    sequence.feature_lists.feature_list["eeg"].feature.add().float_list.value.append(1)
    with pytest.raises(DataError, match="SequenceExample"):
        mindflay.read(written(tmp_path / "a.tfrecords", [sequence.SerializeToString()]))


def test_absurd_sizes_are_refused_before_allocation(tmp_path, monkeypatch):
    path = tmp_path / "a.tfrecords"
    path.write_bytes(tfrecord_framing._header(2**60) + b"short")
    with pytest.raises(DataError, match="ends inside record 1"):
        mindflay.read(path)
    monkeypatch.setattr(limits, "memory_limit", lambda: 2**25)
    path.write_bytes(gzip.compress(tfrecord_framing._header(2**60)) + gzip.compress(bytes(2**20)) * 5000)
    with pytest.raises(DataError, match="GB of memory"):
        mindflay.read(path)
    written(path, [tfrecord_examples.encode({"eeg": np.zeros(10**5)}), *[b""] * 1000])
    with pytest.raises(DataError, match="GB of memory"):
        mindflay.read(path)


def test_a_field_that_changes_width_is_refused(tmp_path):
    payloads = [*frames(), tfrecord_examples.encode({"eeg": np.zeros(2), "envelope": np.zeros(1)})]
    with pytest.raises(DataError, match="record 41, fields eeg are"):
        mindflay.read(written(tmp_path / "a.tfrecords", payloads))


def test_the_telluride_sample(data):
    epochs = mindflay.read(data / "telluride")
    assert epochs.data.shape == (1, 270, 1001)
    assert epochs.channels.types.count("meg") == 148
