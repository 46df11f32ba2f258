"""The training loop.

Keras's own reads its batches through `tf.data`, which would wrap a pipeline's errors in TensorFlow's.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from time import perf_counter
from typing import Any

from deeptrack_e2e._tensorflow import keras, tf


def run_epochs(
    model: keras.Model, batches: Iterator[Any], epochs: range, steps: int, callbacks: Sequence[Any]
) -> keras.callbacks.History:
    """Call `model.train_step` on `steps` batches in each epoch, and tell the callbacks as Keras does.

    The logs also hold the seconds that the step `waited` for its batch.
    """
    model.stop_training, logs = False, {}
    first = next(batches)
    batches = chain([first], batches)
    # Only the last axis is fixed, so that trimmed frames and other numbers of objects share one trace.
    signature = keras.tree.map_structure(
        lambda a: tf.TensorSpec((*[None] * (a.ndim - 1), a.shape[-1]), a.dtype), first
    )
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_weights)
    train_step = tf.function(model.train_step, input_signature=[signature], autograph=False)
    listeners = keras.callbacks.CallbackList(
        list(callbacks), add_history=True, model=model, epochs=epochs.stop, steps=steps, verbose=0
    )
    listeners.on_train_begin()
    for epoch in epochs:
        model.reset_metrics()
        listeners.on_epoch_begin(epoch)
        for step in range(steps):
            listeners.on_train_batch_begin(step)
            asked, batch = perf_counter(), next(batches)
            logs = {"waited": perf_counter() - asked}
            logs |= {name: float(value) for name, value in train_step(batch).items()}
            listeners.on_train_batch_end(step, logs)
            if model.stop_training:
                break
        listeners.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    listeners.on_train_end(logs)
    return model.history
