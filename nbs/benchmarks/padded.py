"""The published way to compute our networks: on the whole padded grid, every event each time.

This is the reference that the tests compare the fast path with, and the benchmarks' baseline. It
borrows a network's weights and attention kernels, and uses none of its ragged code.
"""

import math

import torch
import torch.nn.functional as F

from ehr_nb.models.attention import sinusoids
from ehr_nb.models.batches import unpack
from ehr_nb.models.cnn import CnnDecoder, CnnEncoder
from ehr_nb.models.transformer_decoder import AutoregressiveDecoder, PlaceholderDecoder
from ehr_nb.models.vocabulary import END, LAST_EVENT
from ehr_nb.training.objectives import Prediction


def cnn_encoder(encoder, x, real):
    """`x` is (rows, length, width), and `real` marks its real positions."""
    for layer in encoder.layers:
        y = layer.activate(x)
        if layer.strided:
            weight = layer.kernel.weight.unflatten(1, (5, -1)).mT
            y = F.conv1d(
                (y * real[..., None]).mT, weight, layer.kernel.bias, stride=2, padding=2
            ).mT
        else:
            y = layer.kernel(y)
        if layer.shortcut:
            folds = (x * real[..., None]).reshape(*y.shape[:2], -1, y.shape[2])
            y = y + folds.sum(2) / folds.shape[2] ** 0.5
        x, real = y, real[:, :: 1 + layer.strided]
    return x * real[..., None], real


def cnn_decoder(decoder, x):
    for layer in decoder.layers:
        y = layer.activate(x)
        if layer.strided:
            weight = layer.kernel.weight.unflatten(1, (5, -1))[:, [2, 4, 1, 3, 0]].permute(2, 0, 1)
            y = F.conv_transpose1d(y.mT, weight, layer.kernel.bias, 2, 2, output_padding=1).mT
        else:
            y = layer.kernel(y)
        if layer.shortcut:
            y = y + x.repeat_interleave(1 + layer.strided, 1).repeat(1, 1, y.shape[2] // x.shape[2])
        x = y
    return x


def heads(x, parts):
    count = math.gcd(4, x.shape[-1] // parts)
    return x.unflatten(-1, (parts, count, -1)).permute(2, 0, 3, 1, 4)


def self_attention(layer, x, real):
    x = x + layer.out(layer.kernel(*heads(layer.qkv(x), 3), real).transpose(1, 2).flatten(2))
    return x + layer.perceptron(x)


def with_positions(x):
    return x + sinusoids(*x.shape[1:]).to(x)


def everywhere(x):
    return torch.ones(x.shape[:2], dtype=torch.bool, device=x.device)


def transformer_encoder(encoder, x, real):
    x = with_positions(x)
    if encoder.cls is not None:
        front = encoder.cls.expand(len(x), -1, -1)
        x, real = torch.cat([front, x], 1), torch.cat([everywhere(front), real], 1)
    seen = real | ~real.any(1, keepdim=True)  # an event that is all padding attends to padding
    for layer, resize in zip(encoder.layers, encoder.resize, strict=True):
        x = resize(self_attention(layer, x, seen))
    if encoder.cls is not None:
        return x[:, : len(encoder.cls)], everywhere(front)
    sums = (x * real[..., None]).unflatten(1, (-1, encoder.block)).sum(2)
    counts = real.unflatten(1, (-1, encoder.block)).sum(2)
    return sums / counts.clamp(min=1)[..., None], counts > 0


def cross_attention(cross, x, z):
    memory = cross.kv(with_positions(cross.project(z)))
    mixed = F.scaled_dot_product_attention(*heads(cross.q(x), 1), *heads(memory, 2))
    return x + cross.out(mixed.transpose(1, 2).flatten(2))


def transformer_decoder(decoder, z, tokens):
    if isinstance(decoder, AutoregressiveDecoder):
        x = with_positions(decoder.embedding(F.pad(tokens, (1, -1))))
    elif isinstance(decoder, PlaceholderDecoder):
        x = decoder.placeholders.expand(len(z), -1, -1)
    elif decoder.placeholders is None:
        x = with_positions(z.repeat_interleave(decoder.length // z.shape[1], 1))
    else:
        x = with_positions(torch.cat([z, decoder.placeholders.expand(len(z), -1, -1)], 1))
    for i, (layer, resize) in enumerate(zip(decoder.layers, decoder.resize, strict=True)):
        if hasattr(decoder, "cross"):
            x = cross_attention(decoder.cross[i], x, z)
        plain = isinstance(decoder, PlaceholderDecoder)
        x = resize(x + layer(x) if plain else self_attention(layer, x, everywhere(x)))
    return x[:, -decoder.length :]


def encode(stack, x, real):
    return (cnn_encoder if isinstance(stack, CnnEncoder) else transformer_encoder)(stack, x, real)


def decode(stack, z, tokens=None):
    if isinstance(stack, CnnDecoder):
        return cnn_decoder(stack, z)
    return transformer_decoder(stack, z, tokens)


def grid(network, batch):
    a = network.encoder.architecture
    codes = (
        batch.flat.padded(a.max_tokens)
        if a.flat
        else batch.hierarchical(a.max_events, a.event_tokens)
    )
    return codes.to(next(network.parameters()).device)


def latent(network, codes):
    """The latents of a grid of codes, and which of their positions are real."""
    encoder, texts = network.encoder, codes.flatten(0, -2)
    token, kind, place = encoder.embedding.tables
    tokens, kinds, places = unpack(texts)
    x = token(tokens) + kind(kinds) + place(places)
    if encoder.architecture.flat:
        return encode(encoder.stay, x, texts != 0)
    x, _ = encode(encoder.text, x, texts != 0)
    return encode(encoder.stay, x.reshape(*codes.shape[:2], -1), codes[..., 0] != 0)


def token_logits(network, codes, shown=None):
    """Logits of tokens and types at every position. An autoregressive decoder reads `shown`."""
    decoder = network.decoder
    z = decoder.narrow(latent(network, codes)[0])
    if not decoder.architecture.flat:
        z = decode(decoder.stay, z).reshape(-1, *decoder.architecture.event_shape)
    shown = unpack(codes)[0] if shown is None else shown
    x = decoder.norm(decode(decoder.text, z, shown.flatten(0, -2))).flatten(0, 1)
    return decoder.token(x), decoder.kind(x)


def label_logits(network, codes):
    classifier, (z, real) = network.classifier, latent(network, codes)
    x = with_positions(classifier.project(z))
    for layer in classifier.layers:
        x = self_attention(layer, x, real)
    return classifier.head((x * real[..., None]).sum(1) / real.sum(1, keepdim=True))


def loss(network, batch, truth):
    codes = grid(network, batch)
    if isinstance(network, Prediction):
        return network.targets.loss(label_logits(network, codes), truth)
    tokens, kinds, _ = unpack(codes.flatten())
    for_tokens, for_kinds = token_logits(network, codes)
    token_loss = F.cross_entropy(for_tokens, tokens, ignore_index=0)
    return token_loss + F.cross_entropy(for_kinds, kinds, ignore_index=0)


def blank_after(tokens, mark, tail):
    marks = (tokens == mark).nonzero()
    if len(marks):
        tokens[int(marks[0, 0]) + tail :] = 0


@torch.no_grad()
def read(network, batch):
    """Decode the whole grid, blank all that follows an end, and pick out the real positions."""
    codes = grid(network, batch)
    tokens = torch.zeros_like(codes)
    # Reading its own output, an autoregressive decoder settles at least one more position a pass.
    for _ in range(
        codes.shape[-1] if isinstance(network.decoder.text, AutoregressiveDecoder) else 1
    ):
        tokens = token_logits(network, codes, tokens)[0].argmax(1).view_as(codes)
    for stay in tokens:
        if stay.ndim == 1:
            blank_after(stay, LAST_EVENT, 2)
            continue
        for event in stay:
            blank_after(event, END, 1)
        blank_after(stay, LAST_EVENT, 1)
    return tokens[codes != 0]
