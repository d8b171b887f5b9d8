"""Data augmentation, and the sampling of training examples.

Each transform has two steps. Its `draw_*` function takes sizes and a random generator, and returns
plain parameters. A second function applies those to a sample, and uses no random generator.
"""
