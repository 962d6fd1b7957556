"""Read TFRecords with a batched tf.data pipeline: ``trf_tfdata.py FOLDER N_CHANNELS`` writes the samples' sum."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

fields = {"eeg": tf.io.FixedLenFeature([int(sys.argv[2])], tf.float32), "sound": tf.io.FixedLenFeature([1], tf.float32)}
records = tf.data.TFRecordDataset(sorted(map(str, Path(sys.argv[1]).iterdir())), buffer_size=2**23).batch(4096)
parsed = records.map(lambda batch: tf.io.parse_example(batch, fields), tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
frames = np.concatenate([np.hstack([batch["eeg"], batch["sound"]]) for batch in parsed])
Path("peer.txt").write_text(str(frames.sum(dtype=float)))
