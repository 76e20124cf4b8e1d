"""The published way to compute our networks: on the whole padded grid, every event each time.

This is the reference that the tests compare the fast path with, and the benchmarks' baseline. It
borrows a network's weights and uses none of its ragged code.
"""

import torch
import torch.nn.functional as F

from ehr_nb.models.attention import sinusoids
from ehr_nb.models.batches import unpack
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


def self_attention(layer, x, real):
    q, k, v = layer.qkv(x).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
    mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=real[:, None, None])
    x = x + layer.out(mixed.transpose(1, 2).flatten(2))
    return x + layer.perceptron(x)


def grid(network, batch):
    a = network.encoder.architecture
    return batch.hierarchical(a.max_events, a.event_tokens).to(next(network.parameters()).device)


def latent(network, codes):
    """The latents of a grid of codes, and which of their positions are real."""
    encoder, events = network.encoder, codes.flatten(0, 1)
    token, kind, place = encoder.embedding.tables
    tokens, kinds, places = unpack(events)
    x, _ = cnn_encoder(encoder.text, token(tokens) + kind(kinds) + place(places), events != 0)
    return cnn_encoder(encoder.stay, x.reshape(*codes.shape[:2], -1), codes[..., 0] != 0)


def token_logits(network, codes):
    """Logits of tokens and of types, at every position of the grid."""
    decoder = network.decoder
    vectors = cnn_decoder(decoder.stay, latent(network, codes)[0])
    x = cnn_decoder(decoder.text, vectors.reshape(-1, *decoder.architecture.event_shape))
    x = decoder.norm(x).flatten(0, 1)
    return decoder.token(x), decoder.kind(x)


def label_logits(network, codes):
    classifier, (z, real) = network.classifier, latent(network, codes)
    x = classifier.project(z)
    x = x + sinusoids(*x.shape[1:]).to(x)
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


@torch.no_grad()
def read(network, batch):
    """Decode the whole grid, blank all that follows an end, and pick out the real positions."""
    codes = grid(network, batch)
    tokens = token_logits(network, codes)[0].argmax(1).view_as(codes)
    for stay in tokens:
        over = False
        for event in stay:
            ends = (event == END).nonzero()
            event[0 if over else int(ends[0]) + 1 if len(ends) else len(event) :] = 0
            over = over or LAST_EVENT in event
    return tokens[codes != 0]
