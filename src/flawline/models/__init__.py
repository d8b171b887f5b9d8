"""Detectors in torch: backbones, necks, heads and their losses.

Shapes use B for the batch size, A for the candidates of an image over all pyramid levels, C for
the classes, and N for the ground-truth boxes of an image.
"""
