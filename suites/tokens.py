"""Ops on a language model's sequences of tokens."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..harness.allowed import Allowed
from ..harness.domains import Domain, indices
from ..harness.draw import Draw
from ..harness.dtypes import FLOATS, float_format, integer_range
from ..harness.errors import require
from ..harness.op import Attr, Call, Op, call
from ..harness.program import TensorType
from .addressing import INDEX_DTYPES, require_addressable, require_indices, require_within
from .combining import replaced


def _draw_no_repeat_ngram(d: Draw) -> Call:
    log_probs = d.first(3, 3, empty=False)
    length = d.choice((7, 3, 1, 12, 33))
    state = d.tensor(*log_probs.shape[:2], length, dtype="int32")
    return call(state, log_probs, ngram_size=min(d.choice((2, 1, 3, 4)), length))


def _infer_no_repeat_ngram(state: TensorType, log_probs: TensorType, *, ngram_size: int) -> TensorType:
    require_indices(state, "state_seq")
    require(
        state.rank == log_probs.rank == 3 and state.shape[:2] == log_probs.shape[:2],
        f"needs (batch, beams, length) and (batch, beams, vocabulary), but got {state} and {log_probs}",
    )
    require_addressable(state, log_probs.shape[2])
    require(1 <= ngram_size <= state.shape[2], f"ngram_size must be from 1 to the length, {state.shape[2]}")
    return log_probs


def _no_repeat_ngram(state: Allowed, log_probs: Allowed, *, ngram_size: int) -> Allowed:
    require_within(state.value, 0, log_probs.shape[2])
    ngrams = sliding_window_view(state.value, ngram_size, axis=2)
    continued = np.all(ngrams[..., :-1] == ngrams[:, :, -1:, 1:], axis=-1)
    batch, beam, _ = np.nonzero(continued)
    banned = np.zeros(log_probs.shape, bool)
    banned[batch, beam, ngrams[..., -1][continued]] = True
    lowest = Allowed.exact(-float_format(log_probs.dtype).max, log_probs.dtype)
    return replaced(log_probs, lowest, banned)


def _few_tokens(vocabulary: int) -> Domain:
    """Each input set uses three tokens, so that n-grams recur."""
    return Domain(
        lambda stack, rng: np.stack([rng.choice(rng.integers(0, vocabulary, 3), row.shape) for row in stack])
    )


no_repeat_ngram = Op(
    name="no_repeat_ngram",
    family="nn",
    summary="the scores, with the lowest float for each token that would repeat an n-gram of the sequence",
    dtypes=FLOATS,
    operands="state_seq log_probs",
    auxiliary=("state_seq",),
    attrs={"ngram_size": Attr(int, 1)},
    draw=_draw_no_repeat_ngram,
    infer=_infer_no_repeat_ngram,
    reference=_no_repeat_ngram,
    domains=lambda state, log_probs, **_: [_few_tokens(log_probs.shape[2])],
    aliases=("NoRepeatNGram",),
)


def _infer_eod_mask(input_ids: TensorType, *, eod_token_id: int) -> list[TensorType]:
    require(input_ids.rank == 2, f"input_ids must be (batch, length), but is {input_ids}")
    require(0 <= eod_token_id <= integer_range(input_ids.dtype)[1], f"{eod_token_id} is not a token id")
    return [input_ids, TensorType("float16", (*input_ids.shape, input_ids.shape[1]))]


def _eod_mask(input_ids: Allowed, *, eod_token_id: int) -> list[Allowed]:
    places = np.arange(input_ids.shape[1])
    follows_an_end = np.roll(input_ids.value == eod_token_id, 1, axis=1)
    starts = np.maximum.accumulate(places * follows_an_end, axis=1)
    visible = (places >= starts[..., None]) & (places <= places[:, None])
    return [Allowed.exact(places - starts, input_ids.dtype), Allowed.exact(visible, "float16")]


generate_eod_mask = Op(
    name="generate_eod_mask",
    family="nn",
    summary="positions that restart after each end token, and a causal mask that stays inside one document",
    dtypes=INDEX_DTYPES,
    operands="input_ids",
    attrs={"eod_token_id": Attr(int)},
    draw=lambda d: call(d.first(2, 2, most=130), eod_token_id=d.integer(0, 4)),
    infer=_infer_eod_mask,
    reference=_eod_mask,
    domains=lambda input_ids, **_: [indices(5)],
    propagates=False,
    aliases=("GenerateEodMask",),
)
