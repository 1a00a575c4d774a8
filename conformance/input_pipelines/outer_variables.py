"""Which values a function's outer variables have: those at the time when its stage was made."""

# ruff: noqa: B023
import argparse
import dataclasses
import functools
import types

import numpy as np

STEP = 1


def plain(dataset):
    return [int(x) for x in dataset]


def set_step(value):
    global STEP
    STEP = value


def stepped(x):
    return x + STEP


@dataclasses.dataclass
class Options:
    step: int = 1
    factor = 2

    def add(self, x):
        return x + self.step + STEP

    def __call__(self, x):
        return self.add(x) if x >= 0 else x


def case_loop_variable_in_each_kind_of_stage(tf, tmp):
    source, made = tf.data.Dataset.range(4), []
    for k in (1, 2):
        made += [
            source.map(lambda x: x + k if x >= 0 else x),
            source.filter(lambda x: x >= 0 and x != k),
            source.take_while(lambda x: x >= 0 and x <= k),
            source.flat_map(lambda x: tf.data.Dataset.range(1).map(lambda y: x + y + k)),
            source.scan(np.int64(0), lambda s, x: (s + k, s) if x >= 0 else (s, s)),
            source.group_by_window(lambda x: x % 2, lambda _, d: d.take(k), 2),
        ]
    return [plain(each) for each in made]


def case_globals_of_called_functions(tf, tmp):
    set_step(1)
    source, compiled = tf.data.Dataset.range(2), tf.function(stepped)
    made = [
        source.map(lambda x: stepped(x) if x >= 0 else x),
        source.map(lambda x: compiled(x) if x >= 0 else x),
        source.flat_map(lambda x: source.map(stepped)),
    ]
    set_step(100)
    return [plain(each) for each in made]


def case_containers_and_attributes(tf, tmp):
    set_step(1)
    source, table, array = tf.data.Dataset.range(2), {"a": [1]}, np.array([1])
    options, flags, module = Options(), argparse.Namespace(step=1), types.ModuleType("settings")
    module.step = 1

    def add(x, given):
        return x + given.step if x >= 0 else x

    def by_default(x, steps=table["a"], *, more=array):
        return x + steps[0] + more[0] if x >= 0 else x

    functions = [
        lambda x: x + table["a"][0] + array[0] if x >= 0 else x,
        lambda x: x + options.step + flags.step + module.step if x >= 0 else x,
        lambda x: x * Options.factor if x >= 0 else x,
        lambda x: options.add(x) if x >= 0 else x,
        lambda x: add(add(x, options), flags),
        functools.partial(add, given=options),
        by_default,
        options,
    ]
    made = [source.map(function) for function in functions]
    table["a"][0] = array[0] = options.step = flags.step = module.step = Options.factor = 100
    set_step(100)
    found, Options.factor = [plain(each) for each in made], 2
    return found


def case_python_bodies_stay_late(tf, tmp):
    set_step(1)
    source, steps, k = tf.data.Dataset.range(2), [1], 1
    spec = tf.TensorSpec([], tf.int64)

    def inline(x):
        return k + tf.py_function(lambda y: y + k + steps[0] + STEP, [x], tf.int64) if x >= 0 else x

    def generated(x):
        return tf.data.Dataset.from_generator(lambda: [k + STEP], output_signature=spec)

    made = [
        source.map(inline),
        source.map(lambda x: tf.numpy_function(stepped, [x], tf.int64) if x >= 0 else x),
        source.flat_map(generated),
        source.flat_map(lambda x: source.map(lambda y: tf.py_function(stepped, [y], tf.int64))),
    ]
    k, steps[0] = 10, 100
    set_step(1000)
    return [plain(each) for each in made]
